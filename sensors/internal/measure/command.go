package measure

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"

	"homeostat/internal/text/plaintext"
	"homeostat/internal/unprivileged"
	"homeostat/sensors/internal/sensing"
)

// Command is the number that a shell command prints. Nothing of its process group outlives it.
type Command struct {
	Line  string
	Match *regexp.Regexp
}

// Number implements Source.
func (c Command) Number(ctx context.Context, _ sensing.Round, _ *sensing.Report) (float64, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	output, complaints := &plaintext.Capped{Limit: maxText, Full: stop}, &plaintext.Capped{Limit: 1024}
	cmd := unprivileged.Command(running, "/bin/sh", "-c", c.Line)
	cmd.Stdout, cmd.Stderr, cmd.Env = output, complaints, append(cmd.Env, "LC_NUMERIC=C")
	if err := unprivileged.Start(cmd); err != nil {
		return 0, sensing.Failf("cannot start the command", "%w", err)
	}
	err := unprivileged.Wait(cmd)
	switch {
	case output.Cut:
		return 0, sensing.Failf("the command printed too much", "it is more than %d KiB; have it print only the number", maxText>>10)
	case err != nil && ctx.Err() != nil:
		return 0, sensing.Failf("the command was ended at its timeout", "make it quicker, or raise timeout")
	case err != nil:
		failed := "the command failed with " + err.Error()
		if complaint, _, _ := bytes.Cut(bytes.TrimSpace(complaints.Text), []byte("\n")); len(complaint) > 0 {
			return 0, sensing.Failf(failed, "%.200s; try it as the daemon's user", complaint)
		}
		return 0, sensing.Failf(failed, `if that is normal, as for grep -c, end it with "|| true"`)
	}
	value, err := numberIn(output.Text, c.Match)
	if err != nil {
		return 0, sensing.Failf("no number in the command's output", "%w", err)
	}
	return value, nil
}

// programName is a first word that the shell takes as it is written.
var programName = regexp.MustCompile(`^\s*([\w./+-]+)(?:[\s;|&]|$)`)

// Check has the shell parse the command and look for its first program, and runs nothing of it.
// never is true for a mistake of syntax.
func (c Command) Check(ctx context.Context) (never bool, err error) {
	if complaint, err := exec.CommandContext(ctx, "/bin/sh", "-n", "-c", c.Line).CombinedOutput(); err != nil {
		return true, fmt.Errorf("the shell cannot parse the command: %s", bytes.TrimSpace(complaint))
	}
	if word := programName.FindStringSubmatch(c.Line); word != nil {
		const findIt = `found=$(command -v -- "$1") && case $found in */*) test -f "$found" -a -x "$found"; esac`
		if exec.CommandContext(ctx, "/bin/sh", "-c", findIt, "sh", word[1]).Run() != nil {
			return false, fmt.Errorf("there is no program %s; install it, or give its whole path", word[1])
		}
	}
	return false, nil
}
