package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/query/internal/rdns"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/suggest"
	"homeostat/learn"
)

const (
	// archivePatience is how long Show waits for history and the model.
	archivePatience = 15 * time.Second
	resolvePatience = 2 * time.Second
)

var errPrivate = errors.New("evidence, history and the model are private to the daemon's user; run the command with sudo to see them")

// ShowOptions say where to look, and whether to ask DNS.
type ShowOptions struct {
	Options
	// Resolver gives names to addresses. With nil, nothing is looked up.
	Resolver *net.Resolver
}

// Past is the trouble that is kept, oldest first.
type Past struct {
	Episodes  []evidence.Episode  `json:"incidents"`
	Incidents []evidence.Incident `json:"host_incidents"`
}

// ReadPast needs no daemon, and writes nothing.
func ReadPast(o Options, status Status) (Past, error) {
	if othersDaemon(o.Dirs, status) {
		return Past{}, errPrivate
	}
	episodes, skipped, err := evidence.Episodes(o.Dirs.Daemon).List()
	incidents, alsoSkipped, otherErr := evidence.Incidents(o.Dirs.Daemon).List()
	for _, err := range append(skipped, alsoSkipped...) {
		o.Logf("warning: %v", err)
	}
	if err = cmp.Or(err, otherErr); errors.Is(err, fs.ErrPermission) {
		err = errPrivate
	}
	return Past{append([]evidence.Episode{}, episodes...), append([]evidence.Incident{}, incidents...)}, err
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

// Show says all that the caller may know of an observable, or of both that "procs" stands for, the stranger first.
// Given the ID of an episode, it reports that; given an incident's, the gravest of its episodes; and given a class, its observable.
// What cannot be read becomes a note. A name that is none is an InputError.
func Show(ctx context.Context, o ShowOptions, status Status, asked string) ([]*evidence.State, error) {
	folder := evidence.Episodes(o.Dirs.Daemon)
	_, err := folder.IDs()
	private := errors.Is(err, fs.ErrPermission) || othersDaemon(o.Dirs, status)
	subjects, host := subjectsOf(o.Dirs, asked)
	if _, isEpisode := evidence.ObservableOf(asked); evidence.IsID(asked) && !isEpisode && private {
		return nil, errPrivate
	}

	published := feed.Feed{Time: status.Time, Observables: status.Observables, Diagnostics: status.Notices}
	var states []*evidence.State
	for _, subject := range subjects {
		s := evidence.StateOf(subject.Name, published, status.Classes)
		if private {
			s.Notes = append(s.Notes, errPrivate.Error())
		} else {
			s.AddEpisode(ctx, folder, subject.Episode)
		}
		if host != nil || s.Episode != nil || s.Level != "" && (private || subject.Episode == "") {
			states = append(states, s)
		}
	}
	if len(states) == 0 && evidence.IsID(asked) {
		return nil, BadInput("%s is not kept; `envd show --all` lists the incidents and episodes that are", asked)
	} else if len(states) == 0 {
		return nil, noSuchObservable(asked, status)
	}
	if !private {
		addArchive(ctx, o.Options, states)
	}
	if o.Resolver != nil {
		resolve(ctx, o.Resolver, states)
	}
	if states[0].HostIncident = host; host == nil {
		slices.SortStableFunc(states, func(a, b *evidence.State) int { return b.Strangeness() - a.Strangeness() })
	}
	return states, nil
}

// subjectsOf returns the observables that the user means, each with its episode if one is meant, and the incident if one is.
func subjectsOf(dirs statedir.Dirs, asked string) (subjects []evidence.Concern, host *evidence.Incident) {
	const mostShown = 3
	if host = findIncident(dirs, asked); host != nil {
		for _, c := range evidence.Distinct(host.Concerns) {
			subjects = append(subjects, evidence.Concern{Name: c.Subject(), Episode: c.Episode})
		}
		return subjects[:min(len(subjects), mostShown)], host
	}
	if name, isEpisode := evidence.ObservableOf(asked); isEpisode {
		return []evidence.Concern{{Name: name, Episode: asked}}, nil
	}
	if class, isClass := feed.ParseClass(asked); isClass {
		asked = class.Observable
	}
	for _, name := range evidence.Observables(asked) {
		subjects = append(subjects, evidence.Concern{Name: name})
	}
	return subjects, nil
}

// findIncident returns nil if none with this ID can be read. One that is open may have no file yet.
func findIncident(dirs statedir.Dirs, id string) *evidence.Incident {
	if !evidence.IsID(id) {
		return nil
	}
	if kept, err := evidence.Incidents(dirs.Daemon).Read(id); err == nil {
		return &kept
	}
	state, _ := outbox.ReadState(dirs.Daemon)
	for _, u := range state.Open(time.Now()) {
		if u.ID == id {
			return &u.Incident
		}
	}
	return nil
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
	hint := ""
	for _, n := range status.Notices {
		if n.Source == "packets" && slices.ContainsFunc([]string{"_in", "_out", "_fwd"}, func(way string) bool { return strings.HasSuffix(evidence.Observables(asked)[0], way) }) {
			hint = "\npackets: " + n.Text
		}
	}
	return BadInput("there is no observable %.70q%s%s", asked, otherwise(asked, evidence.Spellings(names)), hint)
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

func addArchive(ctx context.Context, o Options, states []*evidence.State) {
	ctx, cancel := context.WithTimeout(ctx, archivePatience)
	defer cancel()
	a, openErr := Open(ctx, o)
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
	err = a.history(ctx, []string{s.Name}, Range{From: s.Time.Add(-evidence.Recent)}, func(page []series.History) error {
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
	if i := s.Episode; i == nil || i.Traffic == nil || s.Time.Sub(i.Last) > evidence.Recent {
		if s.Traffic, err = a.client.PeakTraffic(ctx, s.Name); err != nil {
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
		if s.Episode != nil {
			traffic = append(traffic, s.Episode.Traffic)
		}
		rdns.Name(ctx, resolver, traffic...)
	}
}
