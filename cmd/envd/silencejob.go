package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"homeostat/envd/query"
	"homeostat/internal/cli"
)

// The exit codes that a shell gives.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128
)

// runSilenced runs a job under a silence, and exits as the job did. Only a wrong call stops the job:
// a backup must not be missed because its silence could not be saved.
func runSilenced(cmd *cobra.Command, silences query.Silences, wanted query.Silence, argv []string) error {
	_, end, err := silences.Add(wanted)
	if _, mistake := errors.AsType[query.InputError](err); mistake {
		return err
	} else if err != nil {
		cli.Warnf(cmd, "warning: running without a silence: %v", err)
	} else {
		defer end()
	}
	job := exec.Command(argv[0], argv[1:]...)
	job.Stdin, job.Stdout, job.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 4)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // Under nohup the job must inherit that.
			signal.Notify(signals, s)
		}
	}
	if err := job.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return cli.Exit(exitNotFound, err)
	} else if err != nil {
		return cli.Exit(exitCannotRun, err)
	}
	go forward(signals, job.Process)
	err = job.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return cli.Exit(exitSignalled+int(status.Signal()), nil)
		}
		return cli.Exit(exit.ExitCode(), nil)
	}
	return err
}

// forward passes signals on, except those that a terminal has sent to the job itself.
func forward(signals <-chan os.Signal, job *os.Process) {
	for s := range signals {
		if fromKeyboard := s == syscall.SIGINT || s == syscall.SIGQUIT; !fromKeyboard || !cli.IsTerminal(os.Stdin) {
			_ = job.Signal(s) // It may just have ended.
		}
	}
}
