package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/suggest"
)

// showState holds the observable as the policy wrote it.
type showState string

func compileShowState(r *rule.Reader, arguments []rule.Value) rule.Action {
	asked := arguments[0]
	if feed.ValidName(evidence.Observables(asked.Text)[0]) != nil {
		r.Fail(asked, fmt.Sprintf("%q cannot be the name of an observable", asked.Text),
			"give one that `envd status` lists, or procs, incoming.SERVICE or outgoing.SERVICE")
	}
	return showState(asked.Text)
}

func (asked showState) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	now := host.Now()
	published, feedErr := feed.ReadBest(host.Dirs.Feeds(), now)
	folder, readable := evidenceFolder(host.Dirs, published, now)
	var states []*evidence.State
	for _, name := range evidence.Observables(string(asked)) {
		s := evidence.StateOf(name, published, published.Classes(now))
		if readable {
			s.AddEpisode(ctx, folder, "")
		} else {
			s.Notes = append(s.Notes, "evidence is private to the daemon's user; run the agent as root to see it")
		}
		if s.Episode != nil || slices.ContainsFunc(published.Observables, func(o feed.Observable) bool { return o.Name == name }) {
			states = append(states, s)
		}
	}
	switch {
	case len(states) > 0:
		host.Submit(plan.Step{Object: string(asked), Message: report(states)})
	case errors.Is(feedErr, fs.ErrNotExist):
		host.Submit(plan.Step{Object: string(asked), Message: fmt.Sprintf("Nothing is known of %s: there is no feed. Is 'envd run' running?", asked)})
	case feedErr != nil:
		return rule.Unknown, feedErr
	default:
		return rule.Unknown, notMeasured(string(asked), published)
	}
	return rule.Yes, nil
}

// evidenceFolder is not readable for an ordinary user whose feed is the system's.
func evidenceFolder(dirs statedir.Dirs, published feed.Feed, now time.Time) (folder evidence.Folder[evidence.Episode], readable bool) {
	if dirs.Fallback != "" {
		if own, err := feed.Read(dirs.Run); err != nil || published.Fresh(now) && !own.Fresh(now) {
			return "", false
		}
	}
	folder = evidence.Episodes(dirs.Daemon)
	_, err := folder.IDs()
	return folder, !errors.Is(err, fs.ErrPermission)
}

// report puts the most anomalous observable first, and leaves out an incident too old to explain anything.
func report(states []*evidence.State) string {
	slices.SortStableFunc(states, func(a, b *evidence.State) int {
		return cmp.Or(len(b.Classes)-len(a.Classes), cmp.Compare(b.Score, a.Score))
	})
	var texts []string
	for _, s := range states {
		if s.Episode != nil && s.Time.Sub(s.Episode.Last) > evidence.Recent {
			s.Episode = nil
		}
		texts = append(texts, strings.TrimRight(s.Text(), "\n"))
	}
	return strings.Join(texts, "\n\n")
}

func notMeasured(asked string, published feed.Feed) error {
	var names []string
	for _, o := range published.Observables {
		names = append(names, o.Name)
	}
	if near := suggest.Nearest(asked, evidence.Spellings(names)); near != "" {
		return fmt.Errorf("envd does not measure %s; did you mean %s?", asked, near)
	}
	return fmt.Errorf("envd does not measure %s; `envd status` lists what it does", asked)
}
