package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"homeostat/agent"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/lang/policy"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
	"homeostat/internal/text/plaintext"
)

// hubRevisions returns the hub's revisions, which are checked as `envagent check` would.
func hubRevisions(dirs statedir.Dirs) *revision.Store {
	return &revision.Store{Dirs: dirs, Check: func(folder string) ([]string, error) { return checkRevision(dirs, folder) }}
}

// checkRevision checks cfagent.conf and any update.conf. It names files as the repository does.
func checkRevision(dirs statedir.Dirs, folder string) (warnings []string, err error) {
	inRepository := strings.NewReplacer(folder+"/", "").Replace
	var faults []string
	for _, name := range []string{policy.UpdateName, policy.MainName} {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err != nil && name == policy.UpdateName {
			continue
		}
		found, err := agent.Check(agent.CheckOptions{Policy: path, Dirs: dirs, Warn: func(string) {}, ForOthers: true})
		if err != nil {
			faults = append(faults, plaintext.Safe(inRepository(err.Error())))
		}
		for _, mistake := range found.Errors {
			faults = append(faults, inRepository(mistake.String()))
		}
		for _, doubt := range found.Warnings {
			warnings = append(warnings, inRepository(doubt.String()))
		}
		for _, fight := range found.Fights {
			warnings = append(warnings, inRepository(fight.String()))
		}
	}
	if len(faults) > 0 {
		return nil, errors.New("its policy has errors; mend them, or if only the hub would see them, switch with --unchecked\n" + strings.Join(faults, "\n"))
	}
	return warnings, nil
}

// SwitchOptions say which revision a hub is to serve, and why.
type SwitchOptions struct {
	Dirs statedir.Dirs
	// Revision is a commit, tag or branch. Back asks for the earlier revision instead.
	Revision string
	Back     bool
	// Force overrides the maintenance windows, and Unchecked the errors in the policy. Dry changes and logs nothing.
	Force, Unchecked, Dry bool
	By, Reason            string
	// Warn is told of what does not stop the switch, in lines that are safe for a terminal.
	Warn func(message string)
}

// SwitchReport is what a switch did, or with Dry would do.
type SwitchReport struct {
	Live    string `json:"live"`
	Subject string `json:"subject"`
	// Former is the commit that was live, if any.
	Former string `json:"former,omitempty"`
	// Unpinned counts the hosts that had another revision than Former.
	Unpinned int  `json:"unpinned"`
	Changed  bool `json:"changed"`
	Forced   bool `json:"forced"`
	Dry      bool `json:"dry_run"`
	// Leftovers is nil except after a rollback. No host has yet returned, so it has all that the revision changed.
	Leftovers *LeftoversReport `json:"leftovers,omitempty"`
}

// String is safe for a terminal.
func (r SwitchReport) String() string {
	live := revision.Describe(r.Live, r.Subject)
	if !r.Changed {
		return "already live: " + live
	}
	var notes []string
	if r.Former != "" && r.Former != r.Live {
		notes = append(notes, "in place of "+revision.Short(r.Former))
	}
	if r.Unpinned > 0 {
		notes = append(notes, fmt.Sprintf("also on the hosts that a rollout had moved: %d", r.Unpinned))
	}
	if r.Forced {
		notes = append(notes, "forced outside the maintenance windows")
	}
	if len(notes) > 0 {
		live += " (" + strings.Join(notes, "; ") + ")"
	}
	if r.Dry {
		return "would be live: " + live
	}
	if r.Leftovers != nil {
		live += "\n\n" + r.Leftovers.String() + "\n\nAs hosts return, envagent fleet leftovers shows what is still left"
	}
	return "now live: " + live
}

// SwitchRevision makes one revision live for all of a hub's hosts. They get it when they next ask.
// The error for a revision that is unknown or unfit matches ErrBadRequest, and may have several lines.
func SwitchRevision(ctx context.Context, o SwitchOptions) (SwitchReport, error) {
	store := hubRevisions(o.Dirs)
	settings, err := store.Settings()
	if err != nil {
		return SwitchReport{}, err
	}
	current, err := store.Selection()
	if errors.Is(err, statefile.ErrDamaged) && !o.Back {
		o.Warn("the log of revisions is damaged; a switch keeps it as revisions.json.damaged, and starts a new one")
	} else if err != nil {
		return SwitchReport{}, err
	}
	chosen, err := o.choose(ctx, store)
	if err != nil {
		return SwitchReport{}, err
	}
	now, want := settings.OnHub(time.Now()), current.Everywhere(chosen.Commit)
	report := SwitchReport{Live: chosen.Commit, Subject: chosen.Subject, Former: current.Live, Changed: !want.Same(current), Dry: o.Dry}
	for _, hosts := range current.Pinned {
		report.Unpinned += len(hosts)
	}
	closed := report.Changed && !settings.Windows.Open(now)
	report.Forced = closed && o.Force
	if o.Dry {
		if closed && !o.Force {
			o.Warn("it is now " + settings.Windows.Refusal(now).Error())
		}
		return report, nil
	}
	_, err = store.Set(ctx, want, revision.Why{By: o.By, Reason: o.Reason, Back: o.Back, Force: o.Force, Unchecked: o.Unchecked}, now)
	if errors.Is(err, revision.ErrOutsideWindow) {
		err = fmt.Errorf("refused %w. --force overrides this, and is logged", err)
	}
	if err == nil && o.Back && report.Changed {
		var unread error
		if report.Leftovers, unread = (Rollouts{Dirs: o.Dirs, Warn: o.Warn}).Leftovers(); unread != nil {
			o.Warn("cannot list what going back does not undo: " + unread.Error())
		}
	}
	return report, err
}

func (o SwitchOptions) choose(ctx context.Context, store *revision.Store) (revision.Revision, error) {
	if o.Back {
		earlier, err := store.Earlier()
		if err != nil {
			return revision.Revision{}, err
		}
		o.Revision = earlier.Live
	}
	if o.Back || o.Unchecked { // What was live before must stay within reach, whatever the hub now makes of it.
		store.Check = nil
	}
	chosen, err := store.Prepare(ctx, o.Revision)
	for _, warning := range chosen.Warnings {
		o.Warn(warning)
	}
	if errors.Is(err, revision.ErrUnfit) {
		err = badRequest(err)
	}
	return chosen, err
}

// RevisionLogOptions say which part of a hub's log to look at.
type RevisionLogOptions struct {
	Dirs statedir.Dirs
	// Host, unless empty, is the name or fingerprint of the one host to tell of.
	Host string
	// Since and Until are zero for no limit.
	Since, Until time.Time
	Warn         func(message string)
}

// RevisionLogReport is which revision was live when.
type RevisionLogReport struct {
	// Oldest is the time of the first entry that is kept.
	Oldest  time.Time         `json:"oldest,omitzero"`
	Periods []revision.Period `json:"periods"`
}

// Text is the report in lines that are safe for a terminal, oldest first.
func (r RevisionLogReport) Text(now time.Time) string {
	switch {
	case r.Oldest.IsZero():
		return revision.ErrNoneLive.Error() + "\n"
	case len(r.Periods) == 0:
		return "no revision is known for that time; the log begins at " + r.Oldest.In(now.Location()).Format(time.DateTime) + "\n"
	}
	var text strings.Builder
	for _, period := range r.Periods {
		text.WriteString(period.Text(now))
	}
	return text.String()
}

// RevisionLog reads a hub's log, and writes nothing.
func RevisionLog(o RevisionLogOptions) (RevisionLogReport, error) {
	store := hubRevisions(o.Dirs)
	log, err := store.Log()
	if err == nil && len(log) == 0 {
		_, err = store.Settings()
	}
	if err != nil {
		return RevisionLogReport{}, err
	}
	if o.Host != "" {
		if host, err := identity.Open(o.Dirs).Find(o.Host); err == nil {
			o.Host = host.Name
		} else { // It may have been a host once.
			o.Warn(err.Error())
		}
	}
	report := RevisionLogReport{Periods: revision.Periods(log, revision.Question{Host: o.Host, Since: o.Since, Until: o.Until})}
	if len(log) > 0 {
		report.Oldest = log[0].Time
	}
	return report, nil
}
