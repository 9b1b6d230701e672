package command

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"homeostat/internal/text/plaintext"
)

// linger is how long output is still read once the command has ended, if something holds it open.
const linger = 100 * time.Millisecond

// output collects what a command prints.
type output struct {
	stdout, stderr stream
	// closed is closed when both streams have been read to their end.
	closed chan struct{}
}

// stream keeps the first bytes that come through a pipe.
type stream struct {
	plaintext.Capped
	pipe *os.File
}

// capture connects cmd's outputs, and reads them once start has started it.
func capture(cmd *exec.Cmd, limit int, start func() error) (*output, error) {
	stdout, stdoutEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdoutEnd.Close()
	stderr, stderrEnd, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	defer stderrEnd.Close()
	cmd.Stdout, cmd.Stderr = stdoutEnd, stderrEnd
	if err := start(); err != nil {
		return nil, errors.Join(err, stdout.Close(), stderr.Close())
	}
	out := &output{stream{plaintext.Capped{Limit: limit}, stdout}, stream{plaintext.Capped{Limit: limit}, stderr}, make(chan struct{})}
	go func() {
		var readers sync.WaitGroup
		readers.Go(out.stdout.read)
		out.stderr.read()
		readers.Wait()
		close(out.closed)
	}()
	return out, nil
}

// pipeCapacity is the most that Linux lets an ordinary process make a pipe hold.
const pipeCapacity = 1 << 20

func (s *stream) read() {
	defer s.pipe.Close()
	if _, err := io.Copy(s, s.pipe); errors.Is(err, os.ErrDeadlineExceeded) && !s.drain() {
		s.abandon()
	}
}

// drain takes what is already in the pipe, which a deadline would lose on a busy host. It returns
// whether the pipe came to its end.
func (s *stream) drain() (ended bool) {
	raw, err := s.pipe.SyscallConn()
	if err != nil {
		return false
	}
	buffer := make([]byte, pipeCapacity)
	_ = raw.Control(func(fd uintptr) {
		if n, _ := syscall.Read(int(fd), buffer); n >= 0 {
			_, _ = s.Write(buffer[:n])
			ended = n == 0
		}
	})
	return ended
}

// abandon leaves the pipe to a reader that lasts as long as its writers do. With none, a daemon that
// the command started would die of SIGPIPE when it next printed.
func (s *stream) abandon() {
	sink := exec.Command("/bin/cat") //nolint:noctx // It must outlive the agent.
	sink.Stdin, sink.Dir = s.pipe, "/"
	sink.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if syscall.SetNonblock(int(s.pipe.Fd()), false) == nil && sink.Start() == nil {
		go reap(sink)
	}
}

// finish stops reading, and returns what was read.
func (o *output) finish() Result {
	deadline := time.Now().Add(linger)
	// These fail only for a pipe that has ended already.
	_ = o.stdout.pipe.SetReadDeadline(deadline)
	_ = o.stderr.pipe.SetReadDeadline(deadline)
	<-o.closed
	return Result{Stdout: string(o.stdout.Text), Stderr: string(o.stderr.Text), Truncated: o.stdout.Cut}
}
