package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/share"
	"homeostat/agent/internal/runlog"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// host has a key and a history of its own, and shares no connection with another.
type host struct {
	number, runs uint64
	key          identity.Key
	hub          identity.Peer
	log          runlog.Log
	policy       share.Listing
}

func newHost(number uint64, scratch string, hub identity.Peer) (*host, error) {
	key, err := identity.NewKey()
	h := &host{number: number, key: key, hub: hub, log: runlog.Log{Dirs: statedir.Dirs{Agent: filepath.Join(scratch, fmt.Sprint(number))}}}
	return h, errors.Join(err, os.MkdirAll(filepath.Dir(h.segment()), 0o700))
}

func (h *host) segment() string {
	return filepath.Join(h.log.Dirs.Agent, "history", "runs-000000000001.jsonl")
}

// run adds records to the history. One in ten has a repair with its diff.
func (h *host) run(times int) error {
	file, err := os.OpenFile(h.segment(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	for range times {
		h.runs++
		r := runlog.Record{
			Version: runlog.Version, Sequence: h.runs, Started: time.Now(), Seconds: 0.2, Policy: "/etc/homeostat/inputs/cfagent.conf",
			Revision: runlog.Revision{Hash: fmt.Sprintf("%032d", 0), Commit: fmt.Sprintf("%040d", 0)},
			Seed:     h.number, Ending: runlog.Finished, Counts: runlog.Counts{Kept: 200},
		}
		if (h.number+h.runs)%10 == 0 {
			r.Repairs = []runlog.Finding{{
				Time: r.Started, File: r.Policy, Line: 7, Section: "copy", Object: "/etc/motd", Changes: []string{"replace the content"},
				Diff: fmt.Sprintf("--- /etc/motd\n+++ /etc/motd\n@@ -1 +1 @@\n-%0500d\n+%0500d\n", 0, 1),
			}}
		}
		err = errors.Join(err, json.NewEncoder(file).Encode(r))
	}
	return errors.Join(err, file.Close())
}

// visit makes two connections, as a run does: one before its rules, and one after.
func (h *host) visit(ctx context.Context) error {
	puller, reporter := peer.NewClient(h.key, h.hub), peer.NewClient(h.key, h.hub)
	if err := errors.Join(h.pull(ctx, share.NewClient(puller)), puller.Close()); err != nil {
		return err
	}
	return errors.Join(reports.Send(ctx, reporter, h.log, state(time.Now())), reporter.Close())
}

func (h *host) pull(ctx context.Context, files *share.Client) error {
	listing, err := files.List(ctx, share.Query{Path: revision.Shared, Depth: share.MaxDepth}, h.policy)
	if err != nil || listing.Tag == h.policy.Tag {
		return err
	}
	for _, e := range listing.Entries {
		if e.Kind != share.Plain {
			continue
		}
		content, err := files.Open(ctx, revision.Shared, e)
		if err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, content); errors.Join(err, content.Close()) != nil {
			return fmt.Errorf("fetching %s: %w", e.Path, err)
		}
	}
	h.policy = listing
	return nil
}

// state is of the size that a real host's has: 40 classes, and a daemon with 130 observables.
func state(now time.Time) reports.State {
	names := func(n int, kind string) (list []string) {
		for i := range n {
			list = append(list, fmt.Sprintf("%s_%d", kind, i))
		}
		return list
	}
	return reports.State{Time: now, Classes: names(40, "some_class"), Daemon: feed.Account{
		Sampled: now, Fresh: true, Groups: []feed.Group{{Names: names(130, "observable"), Watch: feed.Watch{Since: now.Add(-time.Hour), Until: now}}},
	}}
}
