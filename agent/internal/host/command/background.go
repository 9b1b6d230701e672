package command

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statefile"
)

// watchdog runs "$@" for $0 seconds at most, and writes its exit status to descriptor 3. It shares the command's
// process group, so it outlives the agent and can end nothing else.
const watchdog = `sleep "$0" 3>&- & timer=$!; { "$@" 3>&-; echo $? >&3; kill $timer; } & wait $timer && echo timeout >&3 && kill -s KILL 0`

// ErrUnfinished is for a background command whose watchdog was ended with it, so that nobody knows how far it got.
var ErrUnfinished = errors.New("it was ended by a kill or a reboot")

func startInBackground(cmd *exec.Cmd, spec Spec) (Result, error) {
	var status *os.File
	// One that is still running keeps the file, or a command that always hangs would never be found out.
	if earlier, _ := ReadStatus(spec.Status); !earlier.Running || spec.Linger > 0 {
		status, _ = newStatus(spec.Status) // A full disk may be the very thing that the command is there to cure.
	}
	if status == nil {
		var err error
		spec.Status = ""
		if status, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
			return Result{}, err
		}
	}
	cmd.ExtraFiles = []*os.File{status}
	if err := errors.Join(start(cmd, spec), status.Close()); err != nil {
		_ = os.Remove(spec.Status)
		return Result{}, err
	}
	exited := make(chan int, 1)
	go func() { exited <- reap(cmd) }()
	if spec.Linger > 0 {
		select {
		case <-exited:
		case <-time.After(spec.Linger):
		}
		if result, err := ReadStatus(spec.Status); err == nil && !result.Running {
			return result, os.Remove(spec.Status)
		}
	}
	return Result{Running: true}, nil
}

// newStatus makes a file that stays locked for as long as the watchdog lives. An earlier command keeps the old one.
func newStatus(path string) (*os.File, error) {
	_ = os.Remove(path)
	file, err := statefile.Open(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	if err := filelock.Try(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// ReadStatus tells what became of the background command that was given this Status. The error may be ErrUnfinished, or
// match fs.ErrNotExist.
func ReadStatus(path string) (Result, error) {
	file, err := statefile.Open(path, os.O_RDONLY)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	running := filelock.Held(file) // Asked first, since the status is written before the lock ends.
	text, err := io.ReadAll(io.LimitReader(file, 1<<20))
	switch code, malformed := strconv.ParseUint(strings.TrimSuffix(string(text), "\n"), 10, 8); {
	case err != nil:
		return Result{}, err
	case strings.HasPrefix(string(text), "timeout"):
		return Result{}, errors.New("it timed out")
	case malformed == nil:
		return Result{ExitCode: int(code)}, nil
	case running:
		return Result{Running: true}, nil
	}
	return Result{}, ErrUnfinished
}
