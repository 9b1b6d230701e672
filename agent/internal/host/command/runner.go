package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// Defaults of the zero Runner.
const (
	DefaultTimeout = 10 * time.Minute
	DefaultLimit   = 1 << 20
)

// grace is how long a command has between SIGTERM and SIGKILL.
const grace = 2 * time.Second

// ErrTimeout marks a command that was ended for taking too long.
var ErrTimeout = errors.New("timed out")

// Runner runs commands, each in a session of its own with no input. The zero Runner is ready to use.
type Runner struct {
	// Timeout is for a Spec that has none.
	Timeout time.Duration
	// Limit is how many bytes are kept of each of a command's two outputs.
	Limit int
	// Env adds NAME=value pairs to every command's environment.
	Env []string
}

// Run runs a command to its end. A status other than 0 is no error: that is for a command that could
// not start, timed out or was cancelled, and then the Result still has what it printed.
func (r *Runner) Run(ctx context.Context, spec Spec) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	timeout := cmp.Or(spec.Timeout, r.Timeout, DefaultTimeout)
	cmd, err := r.prepare(spec, timeout)
	if err != nil {
		return Result{}, err
	}
	if spec.Background {
		return startInBackground(cmd, spec)
	}
	limit := cmp.Or(r.Limit, DefaultLimit)
	if spec.Uninterruptible {
		return runToEnd(cmd, spec, timeout, limit)
	}
	out, err := capture(cmd, limit, func() error { return start(cmd, spec) })
	if err != nil {
		return Result{}, err
	}
	defer guard(cmd.Process.Pid)()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %v", ErrTimeout, timeout))
	defer cancel()
	code, err := await(ctx, cmd, out, spec.Detach)
	result := out.finish()
	result.ExitCode = code
	return result, err
}

func (r *Runner) prepare(spec Spec, timeout time.Duration) (*exec.Cmd, error) {
	argv, data, err := spec.argv()
	if err != nil {
		return nil, err
	}
	if spec.Background {
		if _, err := exec.LookPath(argv[0]); err != nil && spec.Chroot == "" && spec.Dir == "" {
			return nil, cannotStart(argv[0], err)
		}
		seconds := int((timeout + time.Second - 1) / time.Second)
		argv = append([]string{shell, "-c", watchdog, strconv.Itoa(seconds)}, argv...)
	}
	credential, account, err := identity(spec.User, spec.Group)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx // await ends the whole group, not just its leader.
	cmd.Dir = spec.Dir
	if spec.Chroot != "" {
		// A working folder outside the new root would be a way out of it.
		cmd.Dir = cmp.Or(spec.Dir, "/")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Chroot: spec.Chroot, Credential: credential}
	cmd.Env = cmd.Environ()
	for _, more := range [][]string{r.Env, account, spec.Env, data} {
		cmd.Env = append(cmd.Env, more...)
	}
	return cmd, nil
}

func start(cmd *exec.Cmd, spec Spec) error {
	if spec.Dir != "" && spec.Chroot == "" {
		// The kernel's error would be put down to the program.
		if _, err := os.Stat(spec.Dir); err != nil {
			return fmt.Errorf("cannot work in %s: %w", spec.Dir, errors.Unwrap(err))
		}
	}
	if spec.Umask != nil {
		// A child can only inherit its mask. The agent creates no files while it starts a command.
		defer syscall.Umask(syscall.Umask(*spec.Umask))
	}
	if err := cmd.Start(); err != nil {
		if spec.Chroot != "" {
			return cannotStart(cmd.Args[0]+" inside "+spec.Chroot, err)
		}
		return cannotStart(cmd.Args[0], err)
	}
	return nil
}

func cannotStart(program string, err error) error {
	if inner, ok := errors.AsType[*exec.Error](err); ok {
		err = inner.Err
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("cannot run %s: %w", program, err)
}

// await waits for the command, and ends its process group if ctx ends first.
func await(ctx context.Context, cmd *exec.Cmd, out *output, detach bool) (code int, err error) {
	exited := make(chan int, 1)
	go func() { exited <- reap(cmd) }()
	select {
	case code = <-exited:
		if detach {
			return code, nil
		}
		select {
		case <-out.closed:
			return code, nil
		case <-ctx.Done():
			exited <- code
		}
	case <-ctx.Done():
	}
	endGroup(cmd.Process.Pid)
	select {
	case code = <-exited:
	case <-time.After(grace):
		// It is stuck in the kernel, as on a dead NFS mount, and must not take the agent with it.
		code = 128 + int(syscall.SIGKILL)
	}
	return code, context.Cause(ctx)
}

func reap(cmd *exec.Cmd) int {
	_ = cmd.Wait() // The state tells all that the error would.
	if cmd.ProcessState == nil {
		return -1
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

// endGroup asks a process group to end, and kills what is left of it after the grace.
func endGroup(id int) {
	_ = syscall.Kill(-id, syscall.SIGTERM)
	_ = syscall.Kill(-id, syscall.SIGCONT)
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if syscall.Kill(-id, 0) != nil {
			return
		}
	}
	_ = syscall.Kill(-id, syscall.SIGKILL)
}

// reaperScript ends the process group $0 when its input ends, which means that the agent has died.
const reaperScript = `read line; kill -s TERM -- -$0 && kill -s CONT -- -$0 && sleep $1 && kill -s KILL -- -$0`

// guard has a process group ended if the agent is killed before it calls dismiss. The command would otherwise
// run on with neither a timeout nor a lock. If no reaper can be started, the command runs without one.
func guard(group int) (dismiss func()) {
	input, lifeline, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	defer input.Close()
	cmd := exec.Command(shell, "-c", reaperScript, strconv.Itoa(group), strconv.Itoa(int(grace.Seconds()))) //nolint:noctx // It must outlive the agent.
	cmd.Stdin, cmd.Dir, cmd.Env = input, "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() != nil {
		return func() { _ = lifeline.Close() }
	}
	return func() {
		// Waited for, so that no later rule finds it among the processes.
		_ = cmd.Process.Kill()
		reap(cmd)
		_ = lifeline.Close()
	}
}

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
