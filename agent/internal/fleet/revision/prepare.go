package revision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/atomicfile"
)

// Revision is a commit that is ready to be served.
type Revision struct {
	Commit  string
	Subject string
	// Warnings are the checker's.
	Warnings []string
}

// Prepare finds the commit that a name in git's notation stands for now, writes it out, and checks
// it, unless Check is nil. No host gets it until Set says so. An error that matches ErrUnfit is the
// revision's own fault, and may have several lines.
func (s *Store) Prepare(ctx context.Context, name string) (Revision, error) {
	settings, err := s.Settings()
	if err != nil {
		return Revision{}, err
	}
	commit := name
	if _, whole := s.intact(name); !whole { // A copy outlives its commit, which git may have pruned.
		if commit, err = repository(settings.Repository).resolve(ctx, name); err != nil {
			return Revision{}, err
		}
	}
	stamp, err := s.ensure(ctx, settings.Repository, commit)
	if err != nil {
		return Revision{}, err
	}
	now := time.Now()
	_ = os.Chtimes(s.folder(commit), now, now) // This only puts it last in line for pruning.
	defer s.prune()
	r := Revision{Commit: commit, Subject: stamp.Subject}
	if info, err := os.Stat(filepath.Join(s.folder(commit), "cfagent.conf")); err != nil || info.IsDir() {
		return Revision{}, unfit(commit, "it has no cfagent.conf at its top; commit one")
	}
	if s.Check != nil {
		if r.Warnings, err = s.Check(s.folder(commit)); err != nil {
			return Revision{}, unfit(commit, "%v", err)
		}
	}
	return r, nil
}

// intact reports whether a commit's folder is still as it was written out.
func (s *Store) intact(commit string) (Stamp, bool) {
	if !isID(commit) {
		return Stamp{}, false
	}
	stamp, found := ReadStamp(s.folder(commit))
	if !found || stamp.Commit != commit {
		return Stamp{}, false
	}
	again, err := newStamp(s.folder(commit), commit, stamp.Subject)
	return stamp, err == nil && bytes.Equal(again.encode(), stamp.encode())
}

// ensure writes a commit out, unless its folder is intact. The folder appears whole or not at all.
func (s *Store) ensure(ctx context.Context, from, commit string) (Stamp, error) {
	if !isID(commit) {
		return Stamp{}, fmt.Errorf("%w %.80q: it is not the full id of a commit", ErrUnfit, commit)
	}
	if stamp, whole := s.intact(commit); whole {
		return stamp, nil
	}
	if err := atomicfile.MkdirAsSelf(s.trees(), 0o700); err != nil {
		return Stamp{}, err
	}
	drafts, err := os.MkdirTemp(s.trees(), draftPrefix)
	if err != nil {
		return Stamp{}, err
	}
	defer os.RemoveAll(drafts)
	draft := filepath.Join(drafts, "new")
	stamp, err := writeOut(ctx, repository(from), commit, draft)
	if err != nil {
		return Stamp{}, err
	}
	if _, whole := s.intact(commit); whole { // Another process was quicker.
		return stamp, nil
	}
	if err := os.Rename(s.folder(commit), filepath.Join(drafts, "altered")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Stamp{}, err
	}
	if err := os.Rename(draft, s.folder(commit)); err != nil && !errors.Is(err, fs.ErrExist) {
		return Stamp{}, err
	}
	return stamp, state.Sync(s.trees())
}

func writeOut(ctx context.Context, r repository, commit, folder string) (Stamp, error) {
	subject, err := r.subject(ctx, commit)
	if err != nil {
		return Stamp{}, err
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return Stamp{}, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return Stamp{}, err
	}
	defer root.Close()
	if err := r.export(ctx, commit, root); err != nil {
		return Stamp{}, err
	}
	stamp, err := newStamp(folder, commit, subject)
	if err != nil {
		return Stamp{}, err
	}
	if err := atomicfile.Write(filepath.Join(folder, StampName), stamp.encode(), 0o644); err != nil {
		return Stamp{}, err
	}
	return stamp, settle(folder)
}

// settle gives the folders of a tree their mode, whatever the umask, and waits until all of it is on
// disk. Many waits at once share the file system's commits.
func settle(folder string) error {
	var waits errgroup.Group
	waits.SetLimit(64)
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o755)
		}
		if err == nil && entry.Type() != fs.ModeSymlink {
			waits.Go(func() error { return state.Sync(path) })
		}
		return err
	})
	return errors.Join(err, waits.Wait())
}

const (
	// maxSpare is how many folders are kept beside those in use and those that a rollback could want.
	maxSpare = 10
	// draftPrefix marks a folder that is not whole. One older than draftLife was left by a crash.
	draftPrefix = "draft-"
	draftLife   = time.Hour
)

// prune removes the oldest folders that nothing needs. What it cannot remove is tried again next time.
func (s *Store) prune() {
	l, err := s.read()
	if err != nil {
		return
	}
	needed := append(l.Current.Commits(), l.Trail...)
	entries, _ := os.ReadDir(s.trees())
	var spare []fs.FileInfo
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err != nil || slices.Contains(needed, entry.Name()):
		case isID(entry.Name()):
			spare = append(spare, info)
		case strings.HasPrefix(entry.Name(), draftPrefix) && time.Since(info.ModTime()).Abs() > draftLife:
			_ = os.RemoveAll(filepath.Join(s.trees(), entry.Name()))
		}
	}
	slices.SortFunc(spare, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range spare[min(len(spare), maxSpare):] {
		// It loses its name first, so that a fetch that is under way never sees a part of it.
		doomed := filepath.Join(s.trees(), draftPrefix+info.Name())
		_ = os.Rename(s.folder(info.Name()), doomed)
		_ = os.RemoveAll(doomed)
	}
}
