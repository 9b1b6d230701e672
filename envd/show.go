package envd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"homeostat/datasets"
	"homeostat/envd/internal/outbox"
	"homeostat/envd/internal/rdns"
	"homeostat/internal/evidence"
	"homeostat/internal/feed"
	"homeostat/internal/statedir"
	"homeostat/internal/suggest"
	"homeostat/learn"
)

const (
	// archivePatience is how long Show waits for history and the model.
	archivePatience = 15 * time.Second
	resolvePatience = 2 * time.Second
)

// alertID matches an incident as alerts name it, which may take in several observables.
var alertID = regexp.MustCompile(`^\d{8}-\d{4}-\d+$`)

var errPrivate = errors.New("evidence, history and the model are private to the daemon's user; run the command with sudo to see them")

// ShowOptions say where to look, and whether to ask DNS.
type ShowOptions struct {
	ArchiveOptions
	// Resolver gives names to addresses. With nil, nothing is looked up.
	Resolver *net.Resolver
}

// Incidents returns those that are kept, oldest first. It needs no daemon, and writes nothing.
func Incidents(o ArchiveOptions, status Status) ([]evidence.Incident, error) {
	if othersDaemon(o.Dirs, status) {
		return nil, errPrivate
	}
	kept, skipped, err := evidence.In(o.Dirs.Daemon).List()
	for _, err := range skipped {
		o.Logf("warning: %v", err)
	}
	if errors.Is(err, fs.ErrPermission) {
		err = errPrivate
	}
	return kept, err
}

// othersDaemon reports whether an ordinary user's status came from the system's feed.
func othersDaemon(dirs statedir.Dirs, status Status) bool {
	if dirs.Fallback == "" || status.Time.IsZero() {
		return false
	}
	_, err := os.Stat(dirs.Daemon)
	own, _ := feed.Read(dirs.Run)
	return err != nil || status.Fresh && !own.Fresh(time.Now())
}

// Show says all that the caller may know of an observable, or of both that "procs" stands for, the
// stranger first. Given the ID of evidence, it reports that; given a class, its observable; and given an alert's ID, those in it.
// What cannot be read becomes a note. A name that is none is an InputError.
func Show(ctx context.Context, o ShowOptions, status Status, asked string) ([]*evidence.State, error) {
	folder, names := evidence.In(o.Dirs.Daemon), evidence.Observables(asked)
	_, err := folder.IDs()
	private := errors.Is(err, fs.ErrPermission) || othersDaemon(o.Dirs, status)
	chosen := ""
	if name, isID := evidence.ObservableOf(asked); isID {
		names, chosen = []string{name}, asked
	} else if class, isClass := feed.ParseClass(asked); isClass {
		names = []string{class.Observable}
	} else if alertID.MatchString(asked) {
		if private {
			return nil, errPrivate
		}
		if names, err = alertedOf(o.Dirs, asked, status.Time); err != nil {
			return nil, err
		}
	}
	published := feed.Feed{Time: status.Time, Observables: status.Observables, Notices: status.Notices}
	var states []*evidence.State
	for _, name := range names {
		s := evidence.StateOf(name, published, status.Classes)
		if private {
			s.Notes = append(s.Notes, errPrivate.Error())
		} else {
			s.AddIncident(ctx, folder, chosen)
		}
		if chosen != "" && !private && s.Incident == nil {
			return nil, badInput("incident %s is not kept; `envd show --all` lists those that are", chosen)
		}
		if s.Level != "" || s.Incident != nil {
			states = append(states, s)
		}
	}
	if len(states) == 0 {
		return nil, noSuchObservable(asked, status)
	}
	if !private {
		addArchive(ctx, o.ArchiveOptions, states)
	}
	if o.Resolver != nil {
		resolve(ctx, o.Resolver, states)
	}
	slices.SortStableFunc(states, func(a, b *evidence.State) int { return strangeness(b.Observable) - strangeness(a.Observable) })
	return states, nil
}

// alertedOf returns the observables of an incident that alerts have told of, while it is open.
func alertedOf(dirs statedir.Dirs, id string, now time.Time) (names []string, err error) {
	state, err := outbox.ReadState(dirs.Daemon)
	if err != nil {
		return nil, err
	}
	for _, n := range state.Open(now) {
		if n.Incident == id {
			for _, c := range n.Concerns {
				names = append(names, strings.TrimPrefix(c.Name, "measure "))
			}
			return names, nil
		}
	}
	return nil, badInput("the alerts' incident %s is not open; `envd show --all` lists the evidence that is kept, by time", id)
}

func noSuchObservable(asked string, status Status) error {
	if status.Time.IsZero() {
		return errors.New("the daemon is not running, and no sample was found; start it with `envd run`, or name its folder with --state-dir")
	}
	var names []string
	for _, o := range status.Observables {
		names = append(names, o.Name)
	}
	slices.Sort(names)
	hint, wanted := "", evidence.Observables(asked)[0]
	for _, n := range status.Notices {
		if n.Source == "packets" && evidence.IsTraffic(wanted) {
			hint = "\npackets: " + n.Text
		}
	}
	return badInput("there is no observable %.70q%s%s", asked, otherwise(asked, evidence.Spellings(names)), hint)
}

// otherwise ends the refusal of an observable's name with what to try instead.
func otherwise(asked string, names []string) string {
	if class, ok := feed.ParseClass(asked); ok && slices.Contains(names, class.Observable) {
		return "; that is a class, so did you mean " + class.Observable + "?"
	}
	if nearest := suggest.Nearest(asked, names); suggest.Distance(asked, nearest) <= 2 {
		return "; did you mean " + nearest + "?"
	}
	return cmp.Or(suggest.Perhaps(asked, names), "; `envd status --all` lists them")
}

func addArchive(ctx context.Context, o ArchiveOptions, states []*evidence.State) {
	ctx, cancel := context.WithTimeout(ctx, archivePatience)
	defer cancel()
	a, openErr := OpenArchive(ctx, o)
	if openErr == nil {
		defer a.Close()
	}
	for _, s := range states {
		err := openErr
		if err == nil {
			err = a.complete(ctx, s)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("no answer in %v", archivePatience)
		}
		if err != nil {
			s.Notes = append(s.Notes, "history or the model could not be read: "+err.Error())
		}
	}
}

// complete adds what history, the model and a running daemon's memory hold.
func (a *Archive) complete(ctx context.Context, s *evidence.State) error {
	o, err := a.Observable(s.Name)
	if err != nil {
		return err
	}
	s.Description = o.Description
	if s.Value != nil {
		s.Peak = &evidence.Sample{Time: s.Time, Value: *s.Value}
		s.Trough = s.Peak
	}
	err = a.history(ctx, []string{s.Name}, Range{From: s.Time.Add(-evidence.Recent)}, func(page []datasets.Series) error {
		for i, value := range page[0].Values {
			sample := &evidence.Sample{Time: time.UnixMilli(page[0].Times[i]), Value: value}
			if s.Peak == nil || value > s.Peak.Value {
				s.Peak = sample
			}
			if s.Trough == nil || value < s.Trough.Value {
				s.Trough = sample
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if i := s.Incident; i == nil || i.Traffic == nil || s.Time.Sub(i.Last) > evidence.Recent {
		r, err := a.call(ctx, request{Op: opTraffic, Names: []string{s.Name}})
		if s.Traffic = r.Traffic; err != nil {
			return err
		}
	}
	model, err := a.model(ctx, s.Name)
	if err != nil {
		return err
	}
	if d := model.Distribution(); len(d.Bins) > 0 {
		s.DistributionEntropy = &d.Entropy
	}
	if s.Reason == "" && s.Level == feed.Learning {
		s.Reason = model.Explain(s.Time, learn.Verdict{})
	}
	return nil
}

func resolve(ctx context.Context, resolver *net.Resolver, states []*evidence.State) {
	ctx, cancel := context.WithTimeout(ctx, resolvePatience)
	defer cancel()
	for _, s := range states {
		traffic := []*evidence.Traffic{s.Traffic}
		if s.Incident != nil {
			traffic = append(traffic, s.Incident.Traffic)
		}
		rdns.Name(ctx, resolver, traffic...)
	}
}
