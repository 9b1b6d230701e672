package view

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
)

// state compares the view with the host. It looks only where something was written.
func (k *keeper) state() (State, error) {
	state := State{}
	for _, l := range k.layers {
		if err := k.compare(state, l, false); err != nil {
			return nil, fmt.Errorf("cannot compare the view with the host: %w", err)
		}
	}
	return state, nil
}

// compare adds an object, and what lies below it. l.lower is empty where the host has no such folder.
// In a folder that was replaced, even names that were not written may differ.
func (k *keeper) compare(state State, l layer, replaced bool) error {
	if slices.ContainsFunc(k.ignored, func(folder string) bool { return safefs.Within(l.point, folder) }) {
		return nil
	}
	_, isMount := k.layout.Copied[l.point]
	now, size := describe(l.point, false)
	before, sizeBefore := describe(l.lower, isMount)
	redirected := hasMark(l.upper, "redirect")
	if kind := now.Mode & unix.S_IFMT; kind == unix.S_IFLNK && now.Content == before.Content {
		now.Content, before.Content = "", ""
	} else if kind == unix.S_IFREG && (replaced || redirected || !hasMark(l.upper, "metacopy")) {
		var err error
		if now.Content, err = newContent(l, before.Mode&unix.S_IFMT == kind && size == sizeBefore); err != nil {
			return err
		}
	}
	onTheWay := before == Object{} && slices.ContainsFunc(k.ignored, func(folder string) bool { return safefs.Within(folder, l.point) })
	if now != before && !onTheWay {
		state[l.point] = now
	}
	if now.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	if before.Mode&unix.S_IFMT != unix.S_IFDIR {
		l.lower = ""
	}
	return k.compareEntries(state, l, replaced || redirected || hasMark(l.upper, "opaque"))
}

func (k *keeper) compareEntries(state State, l layer, replaced bool) error {
	folders := []string{l.upper}
	if replaced {
		folders = []string{l.point, l.lower}
	}
	seen := map[string]bool{}
	for _, folder := range folders {
		entries, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			name := entry.Name()
			below := layer{point: filepath.Join(l.point, name), upper: l.upper + "/" + name}
			if _, isMount := k.layout.Copied[below.point]; isMount || seen[name] {
				continue
			}
			if seen[name] = true; l.lower != "" {
				below.lower = l.lower + "/" + name
			}
			if err := k.compare(state, below, replaced); err != nil {
				return err
			}
		}
	}
	return nil
}

// describe leaves out a file's content.
func describe(path string, follow bool) (_ Object, size int64) {
	look := unix.Lstat
	if follow {
		look = unix.Stat
	}
	var stat unix.Stat_t
	if look(path, &stat) != nil {
		return Object{}, 0
	}
	object := Object{Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		object.Content, _ = os.Readlink(path) // It can only have gone meanwhile.
	}
	return object, stat.Size
}

// hasMark reports whether overlayfs has noted something about an object of the upper layer.
func hasMark(upper, name string) bool {
	_, err := unix.Lgetxattr(upper, "trusted.overlay."+name, nil)
	return err == nil
}

// newContent returns a file's digest, or "" if the host's has the same.
func newContent(l layer, mayBeSame bool) (string, error) {
	now, err := digest(l.point)
	if err != nil || !mayBeSame {
		return now, err
	}
	before, err := digest(l.lower)
	if now == before {
		now = ""
	}
	return now, err
}

func digest(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) { // A command in the background has just removed it.
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return string(hash.Sum(nil)), err
}
