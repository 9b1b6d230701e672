package feed

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// Read returns the feed in runDir. When there is none, the error matches fs.ErrNotExist.
//
// It trusts only a plain file that belongs to root, the service user or the reader, and that
// nobody else could have written. Even then the feed is data: observables and classes whose names
// are not of the allowed forms are dropped, with a notice.
func Read(runDir string) (Feed, error) {
	stored := file[document](runDir)
	stored.Trust = func(info fs.FileInfo) error {
		folder, err := os.Stat(runDir)
		if err != nil {
			return err
		}
		return cmp.Or(checkTrust("it", info), checkTrust("its folder", folder))
	}
	doc, err := stored.Read()
	if err == nil && (doc.Time.IsZero() || doc.IntervalSeconds < 0) {
		err = fmt.Errorf("%s is %w: it lacks a time or an interval", stored.Path, statefile.ErrDamaged)
	}
	if errors.Is(err, statefile.ErrDamaged) {
		err = fmt.Errorf("%w; a running envd rewrites it", err)
	}
	if err != nil {
		return Feed{}, err
	}
	doc.Elapsed = currentUptime().since(doc.Written)
	if dropped := doc.dropMalformed(); dropped > 0 {
		doc.Diagnostics = append(doc.Diagnostics, Diagnostic{
			Source: "feed", Failing: true,
			Text: fmt.Sprintf("ignored %d names that are not of an observable's or a class's form", dropped),
		})
	}
	return doc.Feed, nil
}

// ReadBest returns the first fresh feed in the run folders, or else the youngest stale one.
// It fails only if none can be read, and its error matches fs.ErrNotExist only if none exists.
func ReadBest(runDirs []string, now time.Time) (Feed, error) {
	var best Feed
	failure := fs.ErrNotExist
	for _, dir := range runDirs {
		f, err := Read(dir)
		switch {
		case err != nil:
			if errors.Is(failure, fs.ErrNotExist) {
				failure = err
			}
		case f.Fresh(now):
			return f, nil
		case best.Time.IsZero() || f.Age(now) < best.Age(now):
			best = f
		}
	}
	if best.Time.IsZero() {
		return Feed{}, failure
	}
	return best, nil
}

func checkTrust(what string, info fs.FileInfo) error {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return fmt.Errorf("not trusted: %s has no known owner", what)
	}
	if owner := int(stat.Uid); owner != os.Geteuid() && !statedir.IsSystemUser(owner) {
		return fmt.Errorf("not trusted: %s belongs to user %d; run envd as root, as %s or as yourself",
			what, owner, statedir.ServiceUser)
	}
	sticky := info.IsDir() && info.Mode()&fs.ModeSticky != 0
	if info.Mode()&0o022 != 0 && !sticky {
		return fmt.Errorf("not trusted: others can write to %s (mode %04o); mend it with chmod go-w", what, info.Mode().Perm())
	}
	return nil
}

func (f *Feed) dropMalformed() int {
	dropped := len(f.Observables)
	f.Observables = slices.DeleteFunc(f.Observables, func(o Observable) bool { return ValidName(o.Name) != nil })
	dropped -= len(f.Observables)
	f.Host.Causes = slices.DeleteFunc(f.Host.Causes, func(name string) bool { return ValidName(name) != nil })
	for i := range f.Observables {
		o := &f.Observables[i]
		dropped += len(o.Classes)
		o.Classes = slices.DeleteFunc(o.Classes, func(class Class) bool {
			parsed, ok := ParseClass(class.Name)
			return !ok || !parsed.BelongsTo(o.Name)
		})
		dropped -= len(o.Classes)
	}
	return dropped
}
