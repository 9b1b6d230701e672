package proctable

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/proc"
)

// maxCommand is how many bytes of a command line are read.
const maxCommand = 64 << 10

// Read returns every process that can be seen, by rising PID.
func Read() ([]Process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	var host unix.Sysinfo_t
	if err := unix.Sysinfo(&host); err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	boot := time.Now().Add(-time.Duration(uptime.Nano()))
	memory := float64(host.Totalram) * float64(host.Unit) / 1024
	var table []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		p, err := read(pid)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, fs.ErrPermission) {
			continue // It has ended, or is hidden from this user.
		} else if err != nil {
			return nil, fmt.Errorf("cannot list processes: %w", err)
		}
		p.Started, p.MemoryShare = boot.Add(time.Duration(p.Birth)*proc.Tick), 100*float64(p.Resident)/memory
		table = append(table, p)
	}
	if len(table) == 0 {
		return nil, errors.New("cannot list processes: mount /proc")
	}
	slices.SortFunc(table, func(a, b Process) int { return cmp.Compare(a.PID, b.PID) })
	return table, nil
}

// Running reports whether the process has yet to end.
func Running(id ID) bool {
	p, err := readStat(id.PID)
	return err == nil && p.Birth == id.Birth && !p.Zombie()
}

// Self names this process, or is zero if it cannot be seen.
func Self() ID {
	p, _ := readStat(os.Getpid())
	return p.ID
}

// Executable returns the path of a process's program, or "" if that cannot be seen.
func Executable(pid int) string {
	path, _ := os.Readlink(file(pid, "exe"))
	return strings.TrimSuffix(path, " (deleted)")
}

// Arguments returns the words of a process's command line, and its working folder, as far as they can be seen.
func Arguments(pid int) (words []string, folder string) {
	line, _ := os.ReadFile(file(pid, "cmdline"))
	folder, _ = os.Readlink(file(pid, "cwd"))
	return strings.FieldsFunc(string(line), func(r rune) bool { return r == 0 }), folder
}

func file(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func read(pid int) (Process, error) {
	p, err := readStat(pid)
	if err != nil {
		return p, err
	}
	var folder unix.Stat_t
	if err := unix.Stat(file(pid, ""), &folder); err != nil {
		return p, err
	}
	p.UID = int(folder.Uid)
	cmdline, err := os.Open(file(pid, "cmdline"))
	if err != nil {
		return p, err
	}
	defer cmdline.Close()
	arguments, err := io.ReadAll(io.LimitReader(cmdline, maxCommand))
	if line := strings.TrimSpace(strings.NewReplacer("\x00", " ", "\n", " ").Replace(string(arguments))); line != "" {
		p.Command = line
	}
	return p, err
}

func readStat(pid int) (Process, error) {
	text, err := os.ReadFile(file(pid, "stat"))
	if err != nil {
		return Process{}, err
	}
	return parseStat(pid, text)
}

func parseStat(pid int, text []byte) (Process, error) {
	s, err := proc.ParseStat(text)
	if err != nil {
		return Process{}, fmt.Errorf("%s: %w", file(pid, "stat"), err)
	}
	return Process{
		ID: ID{PID: pid, Birth: s.Started}, Parent: s.Parent, Group: s.Group, State: string(s.State), Terminal: terminal(s.Terminal),
		Nice: s.Nice, Threads: s.Threads, CPU: time.Duration(s.Ticks) * proc.Tick,
		Virtual: int64(s.Virtual / 1024), Resident: int64(s.ResidentPages) * int64(os.Getpagesize()) / 1024,
		Command: "[" + strings.ReplaceAll(string(s.Name), "\n", " ") + "]",
	}, nil
}

// terminal names a device by the numbers of the kernel's devices.txt.
func terminal(device uint64) string {
	switch major, minor := unix.Major(device), unix.Minor(device); {
	case device == 0:
		return "?"
	case major >= 136 && major <= 143:
		return fmt.Sprintf("pts/%d", (major-136)*256+minor)
	case major == 4 && minor < 64:
		return fmt.Sprintf("tty%d", minor)
	case major == 4:
		return fmt.Sprintf("ttyS%d", minor-64)
	default:
		return fmt.Sprintf("%d,%d", major, minor)
	}
}
