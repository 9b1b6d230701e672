package apply

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// refusal is a validator's no, with what it printed.
type refusal struct {
	reason error
	result command.Result
}

func (r *refusal) Error() string { return "the change is refused: " + r.reason.Error() }

// validate shows a finished draft to the validators. It lies beside the file, so relative names in it
// resolve as they will later.
func (a *Applier) validate(ctx context.Context, d *draft, c plan.Write) error {
	if len(c.Validators) == 0 {
		return nil
	}
	candidate, err := d.expose()
	if err != nil {
		return err
	}
	path := filepath.Join(c.File.FS.Root, filepath.Dir(c.File.Path), d.name)
	for _, validator := range c.Validators {
		result, err := a.process(ctx, plan.Run{Command: withCandidate(validator, path)})
		if err != nil {
			return &refusal{fmt.Errorf("%s: %w", validator, err), result}
		}
		if unwritten(d.dir, candidate) != nil {
			return &refusal{fmt.Errorf("%s altered the file, and may only read it", validator), result}
		}
	}
	return nil
}

// expose names the draft, and stops holding it open for writing, which would keep a program from being tried.
func (d *draft) expose() (safefs.Entry, error) {
	if err := d.giveName(); err != nil {
		return safefs.Entry{}, err
	}
	own, err := safefs.Fstat(int(d.Fd()))
	if err != nil {
		return safefs.Entry{}, err
	}
	named, err := d.dir.Lstat(d.name)
	if err != nil {
		return named, err
	}
	if named.ID != own.ID {
		return named, failed("validate", named, safefs.ErrChanged)
	}
	fd, err := d.dir.Open(named, unix.O_RDONLY)
	if err != nil {
		return named, err
	}
	writable := d.File
	d.File = os.NewFile(uintptr(fd), writable.Name())
	return named, writable.Close()
}

func withCandidate(validator command.Spec, path string) command.Spec {
	line := validator.Line.Replace(plan.CandidateMark, path)
	if line.Text == validator.Line.Text {
		validator.Args = []string{path}
		return validator
	}
	// A path that no shell could misread need not count as data, so it may stand inside sh -c '...'.
	if regexp.MustCompile(`^[\w./-]+$`).MatchString(path) {
		line.Data = slices.DeleteFunc(line.Data, func(s command.Span) bool { return line.Text[s.Start:s.End] == path })
	}
	validator.Line = line
	return validator
}
