package alerts

import (
	"context"
	"fmt"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// friendStatus reports the trusted peers that have not been seen for so long. With 0 it reports all.
type friendStatus time.Duration

func compileFriendStatus(r *rule.Reader, arguments []rule.Value) rule.Action {
	return friendStatus(time.Duration(r.Number(arguments[0], "hours", 0, 0, maxMinutes/60)) * time.Hour)
}

// Plan gives dates and not ages, so that the same silence is not mailed again as news.
func (f friendStatus) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	store := identity.Open(host.Dirs)
	peers, err := store.Trusted()
	if err != nil {
		return rule.Unknown, err
	}
	sightings, err := store.LastSeen()
	if err != nil {
		return rule.Unknown, err
	}
	branch := rule.No
	for _, p := range peers {
		form := "%s was last seen on %s"
		since, seen := sightings[p.Fingerprint]
		if !seen {
			form, since = "%s has not been seen since it was trusted on %s", p.Added
		}
		if f == 0 || host.Now().Sub(since) > time.Duration(f) {
			host.Submit(plan.Step{Object: p.Name, Message: fmt.Sprintf(form, p.Name, since.Local().Format("2006-01-02 15:04"))})
			branch = rule.Yes
		}
	}
	return branch, nil
}
