package function

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/internal/text/plaintext"
)

// testedPath lets an undefined or empty variable through, since a test for a file that cannot be
// named is simply false. It is then "".
func testedPath(r *rule.Reader, v rule.Value) string {
	if missing(v) {
		return ""
	}
	return r.Path(v)
}

func describe(stat func(string) (safefs.Entry, error), path string) (safefs.Info, error) {
	if path == "" {
		return safefs.Info{}, nil
	}
	switch entry, err := stat(path); {
	case errors.Is(err, syscall.ENOTDIR):
		return safefs.Info{}, nil
	case err != nil:
		return safefs.Info{}, err
	default:
		return entry.Info, nil
	}
}

func fileTest(r *rule.Reader, arguments []rule.Value) call {
	name, path := r.Rule.Subject.Text, testedPath(r, arguments[0])
	wanted := map[string]safefs.Type{"IsDir": safefs.Folder, "IsLink": safefs.Link, "IsPlain": safefs.Plain}[name]
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		stat := host.FS.Stat
		if wanted == safefs.Link {
			stat = host.FS.Lstat
		}
		info, err := describe(stat, path)
		return Result{Truth: info.Exists() && (name == "FileExists" || info.Type == wanted)}, err
	}
}

func compareTimes(r *rule.Reader, arguments []rule.Value) call {
	name, path, otherPath := r.Rule.Subject.Text, testedPath(r, arguments[0]), testedPath(r, arguments[1])
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		a, err := describe(host.FS.Stat, path)
		if !a.Exists() {
			return Result{}, err
		}
		b, err := describe(host.FS.Stat, otherPath)
		switch {
		case !b.Exists():
			return Result{}, err
		case name == "IsNewerThan":
			return Result{Truth: a.Mtime.After(b.Mtime)}, nil
		case name == "AccessedBefore":
			return Result{Truth: a.Atime.Before(b.Atime)}, nil
		}
		return Result{Truth: a.Ctime.Before(b.Ctime)}, nil
	}
}

// Head returns up to limit bytes of a plain file's text, however it was saved, and whether there is more.
func Head(files safefs.FS, path string, limit int) (text string, more bool, err error) {
	entry, err := files.Stat(path)
	if err != nil {
		return "", false, err
	}
	if !entry.Exists() {
		return "", false, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	}
	file, err := entry.Open()
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(plaintext.NewReader(file), int64(limit)+1))
	if err != nil {
		return "", false, fmt.Errorf("read %s: %w", path, err)
	}
	return string(content[:min(len(content), limit)]), len(content) > limit, nil
}
