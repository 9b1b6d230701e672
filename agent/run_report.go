package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// A hub that is away delays the end of a run by hubTimeout, and a long queue by reportingTime.
const (
	hubTimeout    = 10 * time.Second
	reportingTime = time.Minute
)

// tellHubs sends each hub that the host has joined the records that it lacks. Trouble never fails the run.
func (r *runner) tellHubs(ctx context.Context) {
	if r.recorder.Off || ctx.Err() != nil {
		return
	}
	hubs, err := identity.Open(r.Dirs).Hubs()
	if err != nil {
		r.warn("this run is not reported: " + err.Error())
	}
	if len(hubs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reportingTime)
	defer cancel()
	state, errs := r.state(time.Now()), make([]error, len(hubs))
	var senders sync.WaitGroup
	for i, hub := range hubs {
		senders.Go(func() {
			client, err := peer.Dial(r.Dirs, string(hub.Fingerprint))
			if errs[i] = err; err == nil {
				client.IdleTimeout = hubTimeout
				errs[i] = reports.Send(ctx, client, r.recorder.Log, state)
				_ = client.Close() // It can only fail to note that the hub was seen.
			}
		})
	}
	senders.Wait()
	for i, err := range errs {
		if errors.Is(err, reports.ErrTrimmed) {
			r.warn(err.Error())
		} else if err != nil {
			r.warn(fmt.Sprintf("the report for %s waits for the next run: %v", hubs[i].Name, err))
		}
	}
}

func (r *runner) state(now time.Time) reports.State {
	classes := hostclass.Local().Classes()
	if r.engine != nil && r.engine.Classes != nil {
		classes = r.engine.Classes
	}
	ofTime := timeclass.At(r.report.Started)
	return reports.State{Time: now.UTC(), Daemon: daemonAccount(r.Dirs, now), Classes: slices.DeleteFunc(slices.Clone(classes), func(class string) bool {
		return slices.ContainsFunc(ofTime, func(name string) bool { return strings.EqualFold(name, class) }) || r.feed.IsSet(class)
	})}
}

// daemonAccount is zero for a host that has never run a daemon. A reboot clears the feed away, but the daemon's
// own copy still tells that there was one.
func daemonAccount(dirs statedir.Dirs, now time.Time) feed.Account {
	if f, err := feed.ReadBest(dirs.Feeds(), now); err == nil {
		return f.Account(now)
	}
	kept, _ := feed.Read(dirs.Daemon)
	return feed.Account{Sampled: kept.Time}
}
