package persist

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/atomicfile"
	"homeostat/internal/classexpr"
)

// ValidName says why a class cannot be kept, or returns nil.
func ValidName(name string) error {
	if name == "" || len(name) > MaxNameLength || classexpr.Canonify(name) != name {
		return fmt.Errorf("%q is not a class name of up to %d letters, digits and _", name, MaxNameLength)
	}
	return nil
}

// Set keeps a class from now for the given time, whether or not it was set. agentDir is made if need be.
func Set(agentDir, name string, length time.Duration, now time.Time) error {
	if err := ValidName(name); err != nil {
		return err
	}
	return replace(agentDir, name, now, Class{Name: name, Since: now.UTC(), Until: now.Add(length).UTC()})
}

// Unset forgets a class.
func Unset(agentDir, name string, now time.Time) error { return replace(agentDir, name, now) }

// replace holds a lock from reading to writing, so that agents running at once lose nothing.
func replace(agentDir, name string, now time.Time, with ...Class) error {
	if err := os.MkdirAll(filepath.Dir(agentDir), 0o755); err != nil {
		return err
	}
	if err := atomicfile.MkdirAsSelf(agentDir, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(agentDir, "classes.lock"), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Name(), err)
	}
	classes, err := Read(agentDir, now)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	classes = append(slices.DeleteFunc(classes, func(c Class) bool { return c.Name == name }), with...)
	if len(classes) > MaxClasses {
		return fmt.Errorf("%d persistent classes are set already, which is the limit; unset some", MaxClasses)
	}
	slices.SortFunc(classes, func(a, b Class) int { return strings.Compare(a.Name, b.Name) })
	data, err := json.Marshal(document{Version: version, Classes: classes})
	if err != nil {
		return err
	}
	return atomicfile.Write(path(agentDir), append(data, '\n'), 0o600)
}
