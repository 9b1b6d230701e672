package tidy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// maxWalks bounds how often one folder is walked for the sake of links.
const maxWalks = 4

// Plan implements rule.Action.
func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	paths, err := a.selection.Roots(host, a.path)
	placer := placing.Placer{Host: host}
	for _, path := range paths {
		if ctx.Err() != nil {
			return rule.ByChange, ctx.Err()
		}
		placer.Fail(path, a.tidy(ctx, placer, path))
	}
	return rule.ByChange, err
}

func (a action) tidy(ctx context.Context, placer placing.Placer, path string) error {
	named, err := placer.FS.Lstat(path)
	if err != nil {
		return err
	}
	root := named
	if named.Type == safefs.Link && (path == a.path || !selection.HasWildcard(a.path[strings.LastIndexByte(a.path, '/'):])) {
		if root, err = placer.FS.Stat(path); err != nil {
			return err
		}
	}
	if root.Type != safefs.Folder {
		if root.Exists() && path == a.path {
			return fmt.Errorf("it is a %s, and tidy needs a folder; name the folder, and the file in pattern=", root.Type)
		}
		return nil
	}
	// Deleting a link's target changes the decision about a link that was passed before it.
	for walks := 1; ; walks++ {
		w := walk{action: a, Sweeper: placing.NewSweeper(placer), now: placer.Now()}
		if err := a.selection.Walk(ctx, placer.Host, root, selection.Visitor{Visit: w.visit, Pass: w.visit, Leave: w.leave}); err != nil {
			return err
		}
		if w.Removed == 0 || !w.sparedLink || walks == maxWalks {
			return w.Leave(root, a.root && named.Type == safefs.Folder && root.Path != "/" && w.old(root))
		}
	}
}

// walk is one pass over one folder.
type walk struct {
	action
	*placing.Sweeper
	now time.Time
	// sparedLink is true once a link was kept because of what it leads to.
	sparedLink bool
}

func (w *walk) visit(found selection.Found) error {
	switch {
	case found.Ignored:
	case found.Type == safefs.Folder && !w.recent(found.Mtime) && w.cameWhole(found.Entry):
		return fs.SkipDir // What it holds came with it.
	case found.Type == safefs.Folder:
		if found.Depth >= w.selection.Depth {
			return w.leave(found)
		}
	case found.Type == safefs.Link:
		if w.unwantedLink(found) {
			w.Remove(found.Entry)
		}
	case !w.due(found):
	case !w.compress:
		w.Remove(found.Entry)
	case found.Type == safefs.Plain && !strings.HasSuffix(found.Path, ".gz"):
		if !placing.StillWritten(w.Host, found.Entry) && w.Change(found.Path, plan.Compress{File: found.Entry}).Applied {
			w.Removed++
		}
	}
	return nil
}

// leave judges a folder by the age that it had before this walk deleted from it.
func (w *walk) leave(found selection.Found) error {
	return w.Leave(found.Entry, w.subfolders && (found.Chosen || w.Swept(found.Entry)) && w.old(found.Entry))
}

// unwantedLink does not look behind a link that another user could have planted. That one goes by name and age alone.
func (w *walk) unwantedLink(found selection.Found) bool {
	due := w.due(found) && !w.compress
	if !due && !w.deadLinks {
		return false
	}
	target, err := w.FS.Stat(found.Path)
	dead := err == nil && !target.Exists() || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
	if w.deadLinks && dead || due && (w.folderLinks || target.Type != safefs.Folder) {
		return true
	}
	w.sparedLink = true
	return false
}

func (w *walk) due(found selection.Found) bool {
	return found.Chosen && w.sizes.Holds(found.Size) && w.old(found.Entry)
}

func (w *walk) old(e safefs.Entry) bool {
	switch {
	case w.clock == "ctime":
		return !w.recent(e.Ctime)
	case w.clock == "mtime" || e.Type == safefs.Folder || e.Type == safefs.Link: // Looking at these renews atime.
		return !w.recent(e.Mtime) && !w.arrivedLately(e)
	case w.clock == "atime":
		return !w.recent(e.Atime)
	}
	return !w.recent(e.Atime) && !w.recent(e.Mtime) && !w.arrivedLately(e)
}

func (w *walk) recent(t time.Time) bool { return w.age > 0 && w.now.Sub(t) < w.age }

// arrivedLately is for a rule without type=. What is moved, unpacked or copied with its times has only a new ctime. So has
// a new object whose two times were set to one moment, by which its maker says that it is old. But archives
// do that too, and are told by their whole seconds.
func (w *walk) arrivedLately(e safefs.Entry) bool {
	return w.clock == "" && w.recent(e.Ctime) && (!e.Atime.Equal(e.Mtime) || e.Mtime.Nanosecond() == 0 || w.madeLongAgo(e))
}

// cameWhole is true for a folder that arrived with its content. One that has merely been listed has a new atime.
func (w *walk) cameWhole(e safefs.Entry) bool {
	return w.arrivedLately(e) && (!w.recent(e.Atime) || w.madeLongAgo(e))
}

func (w *walk) madeLongAgo(e safefs.Entry) bool {
	born := e.Born()
	return !born.IsZero() && !w.recent(born)
}
