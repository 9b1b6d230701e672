// Package cli is what the envd and envagent commands share: exit codes, errors, flags and output.
package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"homeostat/internal/text/plaintext"
)

// Exit codes, beside 0 for success or yes.
const (
	// ExitFailure means no, or that the job failed.
	ExitFailure = 1
	// ExitUsage means a wrong call or bad input.
	ExitUsage = 2
)

const errorCodeKey = "error-code"

type exitError struct {
	code  int
	cause error
}

func (e *exitError) Unwrap() error { return e.cause }

func (e *exitError) Error() string {
	if e.cause == nil {
		return "exit status " + strconv.Itoa(e.code)
	}
	return e.cause.Error()
}

// Exit returns an error that ends the program with code. A nil cause prints nothing.
func Exit(code int, cause error) error { return &exitError{code, cause} }

// BadInput marks err, unless it is nil, as the caller's mistake: the program exits 2.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return Exit(ExitUsage, err)
}

// SetErrorCode makes every error of cmd, a wrong call included, exit with code, unless Exit chose another.
func SetErrorCode(cmd *cobra.Command, code int) {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[errorCodeKey] = strconv.Itoa(code)
}

// Execute adds --version and the manual page to root, runs it, prints any error and returns the exit code.
// What cobra refuses (commands, flags, arguments) exits 2, and a plain error from RunE exits 1.
func Execute(root *cobra.Command) int {
	root.Version = versionAndCommit()
	root.AddCommand(manPageCommand())
	root.SilenceErrors, root.SilenceUsage = true, true
	allowSynonyms(root)
	refuseUnknownTopics(root)
	started := false
	noteStart(root, &started)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	exit, chosen := errors.AsType[*exitError](err)
	if !chosen {
		exit = &exitError{errorCode(cmd, started), err}
	}
	if exit.cause != nil {
		Warnf(cmd, "%v", err)
	}
	if !started {
		cmd.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
	}
	return exit.code
}

func errorCode(cmd *cobra.Command, started bool) int {
	if code, err := strconv.Atoi(cmd.Annotations[errorCodeKey]); err == nil {
		return code
	}
	if started {
		return ExitFailure
	}
	return ExitUsage
}

// noteStart arranges for *started to be set once cobra has accepted the call.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		noteStart(child, started)
	}
}

// Warnf prints a message on standard error, after the program's name and safe for a terminal.
func Warnf(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrf("%s: %s\n", cmd.Root().Name(), plaintext.SafeLines(fmt.Sprintf(format, args...)))
}
