package mail

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"homeostat/internal/text/plaintext"
	"homeostat/internal/unprivileged"
)

// The exit codes of sysexits.h that blame the message or an address.
const (
	exitDataError = 65
	exitNoUser    = 67
	exitNoHost    = 68
)

func sendmail(ctx context.Context, program string, e envelope) ([]string, error) {
	var complaint opening
	cmd := exec.CommandContext(ctx, program, append([]string{"-i", "-f", e.from, "--"}, e.to...)...)
	cmd.Stdin = bytes.NewReader(bytes.ReplaceAll(e.data, []byte("\r\n"), []byte("\n")))
	cmd.Stderr, cmd.WaitDelay = &complaint, time.Second
	err := unprivileged.Start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) { // It may leave a child behind to deliver.
		return e.to, nil
	}
	switch cmd.ProcessState.ExitCode() {
	case exitNoUser, exitNoHost:
		err = Classify(fmt.Errorf("%w: %w", ErrRecipient, err), ErrRefused)
	case exitDataError:
		err = Classify(err, ErrRefused)
	}
	if len(complaint) > 0 {
		err = fmt.Errorf("%w: %s", err, plaintext.Safe(strings.TrimSpace(string(complaint))))
	}
	return nil, fmt.Errorf("%s: %w", program, cmp.Or(context.Cause(ctx), err))
}

// opening keeps the first bytes written to it.
type opening []byte

func (o *opening) Write(p []byte) (int, error) {
	*o = append(*o, p[:min(len(p), maxQuoted-len(*o))]...)
	return len(p), nil
}
