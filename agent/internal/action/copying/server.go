package copying

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/share"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

const (
	thisHost = "localhost"
	// maxListings bounds how often a rule starts afresh because its source has changed meanwhile.
	maxListings = 3
)

// readServers takes server= and the options that go with it. It needs the rest of the rule to be read.
func (a *action) readServers(r *rule.Reader) {
	for _, v := range r.All("server") {
		names := strings.FieldsFunc(strings.ToLower(v.Text), func(c rune) bool { return strings.ContainsRune(":, ", c) })
		if len(names) == 0 {
			r.Fail(v, "server= is empty", "name a peer, or remove it to copy within this host")
		}
		for _, name := range names {
			_, notName := identity.ParseName(name)
			if _, notKey := identity.ParseFingerprint(name); notName != nil && notKey != nil && name != thisHost && len(v.Gaps) == 0 {
				r.Fail(v, fmt.Sprintf("%q is no peer's name or fingerprint", name), "use one from envagent key list, which also holds the address")
			}
		}
		a.servers = append(a.servers, names...)
	}
	if !slices.ContainsFunc(a.servers, func(name string) bool { return name != thisHost }) {
		a.servers = nil
		for _, name := range []string{"trustkey", "encrypt", "verify", "forceipv4", "oldserver", "findertype"} {
			if v, ok := r.Value(name); ok {
				r.Warn(v.Place, name+"= has no effect on a copy within this host", "remove the option")
			}
		}
		return
	}
	a.readRemoteOptions(r)
}

func (a *action) readRemoteOptions(r *rule.Reader) {
	r.Bool("encrypt", true) // Every transfer is both encrypted and verified.
	r.Bool("verify", true)
	if v, ok := r.Value("trustkey"); ok && r.Truth(v, "trustkey", false) {
		r.Warn(v.Place, "trustkey= has no effect: no key is trusted on first use", "remove it, and use envagent join or envagent key trust")
	}
	for _, name := range []string{"forceipv4", "oldserver", "findertype"} {
		if v, ok := r.Value(name); ok {
			r.Warn(v.Place, name+"= has no effect", "remove the option")
		}
	}
	for _, name := range []string{"filter", "symlink"} {
		for _, v := range r.All(name) {
			r.Fail(v, name+"= needs the source on this host, so it cannot go with server=", "choose files with include= and exclude=")
		}
	}
	if a.selection.OneDevice {
		v, _ := r.Value("xdev")
		r.Fail(v, "xdev= cannot go with server=", "leave out what is mounted there with ignore=")
	}
	if a.linkType == "absolute" || a.linkType == "relative" {
		v, _ := r.Value("linktype")
		r.Fail(v, "linktype="+a.linkType+" would lead to the server's paths", "remove it, or use linktype=copy")
	}
	if a.wild {
		r.Fail(r.Rule.Subject, "a source on a server cannot hold wildcards", "name the folder, and choose with include=")
	}
	_, chosen := r.Value("type")
	if _, set := r.Policy.Setting("DefaultCopyType"); !chosen && !set { // The clocks of two hosts may differ.
		a.comparison = "checksum"
	}
}

// fromServers copies from the first server that has the source. If that is lost midway, the next finishes.
func (a action) fromServers(ctx context.Context, host *rule.Host) error {
	goal, err := a.access.Resolve()
	if err != nil {
		return err
	}
	c := copier{action: a, Placer: placing.Placer{Host: host, WarnOnly: a.warnOnly}, goal: goal}
	var reasons []string
	for _, name := range a.servers {
		served, err := c.fromServer(ctx, name)
		if served && reasons != nil {
			host.Submit(plan.Step{Object: a.from, Note: "copied from " + name + ", since " + strings.Join(reasons, "; ")})
		}
		if served || ctx.Err() != nil {
			return err
		}
		reasons = append(reasons, err.Error())
	}
	if a.failover != nil {
		host.Submit(plan.Step{Object: a.from, Define: a.failover})
	}
	return errors.New(strings.Join(reasons, "; "))
}

// fromServer has an error unless served is true.
func (c copier) fromServer(ctx context.Context, name string) (served bool, err error) {
	if name == thisHost {
		if here, err := c.FS.Stat(c.from); err != nil || !here.Exists() {
			return false, errors.New("this host does not have it")
		}
		err := c.one(ctx, c.Host)
		return true, err
	}
	client, err := c.Server(name)
	if err != nil {
		return false, err
	}
	for listings := 1; ; listings++ {
		afresh := func() bool { return client.Stale() && listings < maxListings && ctx.Err() == nil }
		if served, err = c.fromListing(ctx, name, client, afresh); !served || !afresh() {
			return served, err
		}
	}
}

// fromListing leaves untold the failures that the next listing or the next server may make good.
func (c copier) fromListing(ctx context.Context, name string, client *share.Client, afresh func() bool) (served bool, err error) {
	host, submit := *c.Host, c.Submit
	host.Submit = func(step plan.Step) plan.Result {
		step.Retried = func() bool { return client.Lost() != nil || afresh() }
		return submit(step)
	}
	c.Host = &host
	q := share.Query{Path: c.from, Depth: min(c.selection.Depth, share.MaxDepth), FollowLinks: c.linkType == "copy"}
	listing, err := share.ListingCache{Dirs: c.Dirs, ReadOnly: c.Dry}.List(ctx, client, q)
	if err != nil {
		return false, err
	}
	if problem := listing.Entries[0].Error; problem != "" {
		return false, unreadable(name, problem)
	}
	err = c.guardingPolicy(func(c copier) error { return c.remote(ctx, newRemoteSource(c, name, client, listing)) })
	if lost := client.Lost(); lost != nil {
		return false, lost
	}
	return true, err
}

func (c copier) remote(ctx context.Context, from remoteSource) error {
	root := from.original(ctx, from.entries[0])
	if root.Type == safefs.Folder {
		to, err := c.FS.Stat(c.to)
		if err == nil {
			err = c.tree(ctx, from, root, to)
		}
		if errors.Is(err, fs.SkipDir) {
			return nil
		}
		return err
	}
	if !placing.Selects(c.Host, c.selection, safefs.Entry{Path: root.path, Info: root.Info}) {
		return nil
	}
	to, err := c.FS.Lstat(c.destinationOfFile())
	if err == nil {
		c.Fail(to.Path, c.object(ctx, root, to))
	}
	return err
}

// guardingPolicy has a copy of update.conf change the policy's folder all at once, or not at all.
func (c copier) guardingPolicy(copyAll func(copier) error) error {
	if c.Inputs == nil {
		return copyAll(c)
	}
	folder, err := c.FS.Stat(c.Inputs.Folder)
	if err != nil {
		return err
	}
	swap, failed, submit := plan.Swap{Folder: folder, Check: c.Inputs.Check}, false, c.Submit
	holding := *c.Host
	holding.Piece = nil
	holding.Submit = func(step plan.Step) plan.Result {
		if step.Err != nil || len(step.Changes) == 0 || !safefs.Within(step.Object, folder.Path) {
			failed = failed || step.Err != nil
			return submit(step)
		}
		kept := filepath.Dir(step.Object) == folder.Path && slices.Contains(c.Inputs.Keep, filepath.Base(step.Object))
		if _, removes := step.Changes[0].(plan.Remove); !removes || !kept {
			swap.Steps = append(swap.Steps, step)
		}
		return plan.Result{} // As in a dry run, so that the copy plans the rest.
	}
	c.Host, c.policy = &holding, folder.Path
	if err := copyAll(c); err != nil || len(swap.Steps) == 0 {
		return err
	}
	if failed {
		return errors.New("the policy in " + folder.Path + " stays as it is, since not all of the new one could be copied")
	}
	submit(plan.Step{Object: folder.Path, Changes: []plan.Change{swap}})
	return nil
}
