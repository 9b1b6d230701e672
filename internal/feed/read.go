package feed

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"homeostat/internal/checkedjson"
	"homeostat/internal/statedir"
)

// Read returns the feed in runDir. When there is none, the error matches fs.ErrNotExist.
//
// It trusts only a plain file that belongs to root, the service user or the reader, and that
// nobody else could have written. Even then the feed is data: observables and classes whose names
// are not of the allowed forms are dropped, with a notice.
func Read(runDir string) (Feed, error) {
	data, err := readTrusted(runDir)
	if err != nil {
		return Feed{}, fmt.Errorf("feed %s: %w", Path(runDir), err)
	}
	f, err := decode(data)
	if err != nil {
		return Feed{}, fmt.Errorf("feed %s: %w", Path(runDir), err)
	}
	return f, nil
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

func readTrusted(runDir string) ([]byte, error) {
	// Without O_NONBLOCK, a named pipe in the feed's place would hang the reader.
	file, err := os.OpenFile(Path(runDir), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return nil, errors.New("not trusted: it is a link; remove it")
	}
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not trusted: it is not a plain file; remove it")
	}
	folder, err := os.Stat(runDir)
	if err != nil {
		return nil, err
	}
	if err := checkTrust("it", info); err != nil {
		return nil, err
	}
	if err := checkTrust("its folder", folder); err != nil {
		return nil, err
	}
	if info.Size() > MaxBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxBytes>>20)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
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

func decode(data []byte) (Feed, error) {
	var doc document
	err := checkedjson.Unmarshal(data, &doc)
	switch {
	case doc.Version > Version:
		return Feed{}, fmt.Errorf("it has format %d, and this program reads %d; upgrade envd and envagent together", doc.Version, Version)
	case err != nil:
		return Feed{}, fmt.Errorf("damaged (a running envd rewrites it): %w", err)
	case doc.Version != Version || doc.Time.IsZero() || doc.IntervalSeconds < 0:
		return Feed{}, errors.New("damaged (a running envd rewrites it): it lacks a version, a time or an interval")
	}
	doc.Elapsed = currentUptime().since(doc.Written)
	if dropped := doc.dropMalformed(); dropped > 0 {
		doc.Notices = append(doc.Notices, Notice{
			Source: "feed", Failing: true,
			Text: fmt.Sprintf("ignored %d names that are not of an observable's or a class's form", dropped),
		})
	}
	return doc.Feed, nil
}

func (f *Feed) dropMalformed() int {
	dropped := len(f.Observables)
	f.Observables = slices.DeleteFunc(f.Observables, func(o Observable) bool { return ValidName(o.Name) != nil })
	dropped -= len(f.Observables)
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
