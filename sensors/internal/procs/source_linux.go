package procs

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"homeostat/internal/proc"
	"homeostat/sensors/internal/sensing"
)

// keptNameLength is how much of a program's name the kernel keeps.
const keptNameLength = 15

// Source is an open /proc. It works relative to one descriptor and into one buffer,
// because it is used thousands of times a sample. It is not safe for concurrent use.
type Source struct {
	listing
	dir  int
	path [64]byte
	text [4096]byte
}

func openSource(round sensing.Round) (*Source, error) {
	path := round.Path("proc")
	dir, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return &Source{dir: dir}, nil
}

// Close releases the source.
func (s *Source) Close() { _ = unix.Close(s.dir) }

// Restricted reports whether hidepid keeps other users' processes from us.
func (s *Source) Restricted() bool {
	_, err := s.Inode(1, "/stat")
	return OutOfSight(err)
}

// Inode returns the inode number of a file in the process's folder, such as "/net/tcp".
func (s *Source) Inode(pid int32, file string) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(s.dir, s.name(pid, file), &stat, 0)
	return stat.Ino, err
}

func (s *Source) name(pid int32, file string) string {
	return string(append(strconv.AppendInt(s.path[:0], int64(pid), 10), file...))
}

// owner returns the effective user. The kernel gives the files of a process that cannot
// dump core to root, but leaves the folder itself with the true owner.
func (s *Source) owner(pid int32) (uint32, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(s.dir, s.name(pid, ""), &stat, 0); err != nil {
		return 0, fmt.Errorf("process %d: %w", pid, err)
	}
	return stat.Uid, nil
}

// zombie first tries a cheaper question than the state: a process gives up its network namespace as it ends.
func (s *Source) zombie(pid int32) (bool, error) {
	if _, err := s.Inode(pid, "/net/tcp"); err == nil {
		return false, nil
	}
	state, err := s.state(pid)
	return state.zombie, err
}

func (s *Source) state(pid int32) (state, error) {
	text, err := s.read(pid, "/stat")
	if err == nil && len(text) == 0 {
		err = unix.ESRCH
	}
	if err != nil {
		return state{}, fmt.Errorf("process %d: %w", pid, err)
	}
	stat, err := proc.ParseStat(text)
	return state{name: stat.Name, zombie: stat.State == 'Z', waiting: stat.State == 'D'}, err
}

// read returns the start of a file in the process's folder. It is valid until the next call.
func (s *Source) read(pid int32, name string) ([]byte, error) {
	file, err := unix.Openat(s.dir, s.name(pid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(file)
	n, err := unix.Read(file, s.text[:])
	return s.text[:max(n, 0)], err
}

// fullNames returns the first words of the command line, where a script follows its interpreter, and
// the program's path. Reading them blocks while the process is stuck in the kernel, so ask of few.
func (s *Source) fullNames(pid int32) []string {
	const mostWords = 3
	line, _ := s.read(pid, "/cmdline")
	words := strings.FieldsFunc(string(line), func(r rune) bool { return r == 0 })
	names := words[:min(len(words), mostWords)]
	if len(words) > 0 { // A title such as "shop-queue-worker: idle" is one word.
		title, _, _ := strings.Cut(words[0], " ")
		names = append(names, strings.TrimSuffix(title, ":"))
	}
	if n, err := unix.Readlinkat(s.dir, s.name(pid, "/exe"), s.text[:]); err == nil {
		names = append(names, strings.TrimSuffix(string(s.text[:n]), " (deleted)"))
	}
	return names
}
