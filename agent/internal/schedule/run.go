package schedule

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

const (
	maxOutputBytes = 1 << 20
	// stopGrace is how long a run has to end its commands when the scheduler stops.
	stopGrace = 20 * time.Second
	// exitRefused is how a run says that its policy has errors, and that it did none of it.
	exitRefused = 2
)

// Run is one finished run.
type Run struct {
	Time time.Time `json:"time"`
	// Anomalies are the classes that started it. A scheduled run has none.
	Anomalies []string `json:"anomalies,omitempty"`
	// Failed is true if a rule failed, the policy is broken, or the run was cut short.
	Failed bool `json:"failing"`
	// LastGood is true if the last good policy stood in for a broken one.
	LastGood bool   `json:"last_good"`
	Output   string `json:"output"`
	// OutputFile is empty if there was no output.
	OutputFile string `json:"output_file,omitempty"`
	// Mail is "sent", "queued" or "unchanged", or empty if there was nothing to send or nobody to tell.
	Mail string `json:"mail,omitempty"`
}

// execute runs the policy on disk, whose update.conf may yet mend it, and if that is refused, the
// last good one.
func (s *Scheduler) execute(ctx context.Context, anomalies []string) Run {
	run := Run{Time: s.Now(), Anomalies: anomalies}
	output, status := s.spawn(ctx, fmt.Sprintf("--update=%t", s.Update))
	run.Output, run.Failed = s.current.Load().warnings+output, status != 0
	// A run ends with the same status if it crashes, or if a good policy declines to run.
	if status != exitRefused || s.refresh(ctx).broken == nil {
		return run
	}
	path := state.SnapshotPath(s.Dirs, s.Policy)
	snapshot, err := state.ReadSnapshot(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		run.Output = "The policy is broken, and there is no good copy to run.\n" + run.Output
	case err != nil:
		run.Output = fmt.Sprintf("The policy is broken, and the last good one cannot be used: %s\n%s", plaintext.Safe(err.Error()), run.Output)
	default:
		output, _ = s.spawn(ctx, "--snapshot", path)
		run.LastGood = true
		run.Output = fmt.Sprintf("The policy is broken, so the last good one, of %s, was run in its place.\n%s%s",
			snapshot.Saved.Local().Format("2006-01-02 15:04"), run.Output, output)
	}
	return run
}

// spawn returns what one run printed, in whole lines, and its exit status, or -1.
func (s *Scheduler) spawn(ctx context.Context, flags ...string) (output string, status int) {
	printed := plaintext.Capped{Limit: maxOutputBytes}
	cmd := exec.CommandContext(ctx, s.Command[0], slices.Concat(s.Command[1:], flags)...)
	cmd.Stdout, cmd.Stderr = &printed, &printed
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	err := cmd.Run()
	if status = cmd.ProcessState.ExitCode(); status < 0 && ctx.Err() == nil {
		return outputText(printed) + plaintext.Safe(fmt.Sprintf("the run did not finish: %v", err)) + "\n", status
	}
	return outputText(printed), status
}

// conclude keeps a run's output, mails it if it is news, and reports the run.
func (s *Scheduler) conclude(ctx context.Context, run Run) {
	l := s.current.Load()
	var err error
	if run.Output != "" {
		run.OutputFile, err = keepOutput(s.Dirs, run.Time, run.Output)
		s.logOnce("output", err)
	}
	if ctx.Err() == nil { // The output of a run that was stopped is no measure for the next.
		if run.Output != "" || l.files.changed() { // The address may stand under a guard, or have just been fetched.
			l = s.refresh(ctx)
		}
		run.Mail, err = s.mailer.submit(ctx, l.mail, run.Output, compose(run, s.Host, l.maxLines))
		s.logOnce("mail", err)
	}
	s.Done(run)
}

// outputText is what a run printed, in whole lines that are safe for a terminal.
func outputText(c plaintext.Capped) string {
	text := plaintext.SafeLines(string(c.Text))
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if c.Cut {
		text += "[the output is cut at 1 MiB]\n"
	}
	return text
}

const (
	maxOutputs      = 1000
	maxOutputsBytes = 64 << 20
	outputName      = "2006-01-02T150405.000000Z.txt"
)

func outputsFolder(dirs statedir.Dirs) (string, error) {
	if err := dirs.MakeForAgent(); err != nil {
		return "", err
	}
	folder := filepath.Join(dirs.Agent, "outputs")
	return folder, atomicfile.Mkdir(folder, 0o700)
}

// keepOutput stores a run's output, after removing the oldest ones beyond the limits.
func keepOutput(dirs statedir.Dirs, began time.Time, output string) (path string, err error) {
	folder, err := outputsFolder(dirs)
	if err != nil {
		return "", err
	}
	pruned := prune(folder, maxOutputs-1, maxOutputsBytes-int64(len(output)))
	path = filepath.Join(folder, began.UTC().Format(outputName))
	if err := atomicfile.Replace(path, []byte(output), 0o600); err != nil {
		return "", err
	}
	return path, pruned
}

func prune(folder string, count int, bytes int64) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range slices.Backward(entries) {
		if _, notOurs := time.Parse(outputName, entry.Name()); notOurs != nil {
			continue
		}
		if info, gone := entry.Info(); gone == nil {
			count, bytes = count-1, bytes-info.Size()
		}
		if count >= 0 && bytes >= 0 {
			continue
		}
		if failed := os.Remove(filepath.Join(folder, entry.Name())); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
