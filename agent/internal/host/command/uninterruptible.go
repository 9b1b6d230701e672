package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// runToEnd never signals the command. Its output goes to files, since a write to a pipe would end it once the agent was gone.
func runToEnd(cmd *exec.Cmd, spec Spec, timeout time.Duration, limit int) (Result, error) {
	stdout, err := unnamedFile()
	if err != nil {
		return Result{}, err
	}
	defer stdout.Close()
	stderr, err := unnamedFile()
	if err != nil {
		return Result{}, err
	}
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := start(cmd, spec); err != nil {
		return Result{}, err
	}
	exited := make(chan int, 1)
	go func() { exited <- reap(cmd) }()
	var result Result
	select {
	case result.ExitCode = <-exited:
	case <-time.After(timeout):
		err = fmt.Errorf("%w after %v, and was left to finish as PID %d", ErrTimeout, timeout, cmd.Process.Pid)
	}
	printed, stdoutErr := io.ReadAll(io.NewSectionReader(stdout, 0, int64(limit)+1))
	complained, stderrErr := io.ReadAll(io.NewSectionReader(stderr, 0, int64(limit)))
	result.Stdout, result.Stderr, result.Truncated = string(printed[:min(len(printed), limit)]), string(complained), len(printed) > limit
	return result, errors.Join(err, stdoutErr, stderrErr)
}

func unnamedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "envagent-output-")
	if err != nil {
		return nil, fmt.Errorf("cannot keep the command's output: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
