package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// process is a daemon under measurement.
type process struct {
	cmd *exec.Cmd
	log string
	// mount, if set, is unmounted when it stops.
	mount string
}

// usage is what a process has cost so far.
type usage struct {
	// cpu includes children, the CPU time of the child processes that have ended.
	cpu, children time.Duration
	residentBytes int
}

// start runs a daemon with its output in dir.
func start(dir string, cmd *exec.Cmd) (process, error) {
	log, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return process{}, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return process{cmd: cmd, log: log.Name()}, cmd.Start()
}

func (p process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait() // It reports the kill.
	if p.mount != "" {
		_ = syscall.Unmount(p.mount, 0) // It ends with the namespace anyway.
	}
}

func (p process) usage() (usage, error) {
	const tick = 10 * time.Millisecond // USER_HZ is 100 wherever Go runs on Linux.
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return usage{}, err
	}
	stat, err := proc.Stat()
	children := time.Duration(stat.CUTime+stat.CSTime) * tick
	return usage{time.Duration(stat.UTime+stat.STime)*tick + children, children, stat.ResidentMemory()}, err
}

// await polls until done, and otherwise reports what the process wrote.
func (p process) await(what string, done func() bool) error {
	for begun := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(begun) > time.Minute {
			output, _ := os.ReadFile(p.log)
			return fmt.Errorf("gave up waiting for %s of %s, which wrote:\n%s", what, p.cmd.Path, output)
		}
	}
	return nil
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1000) }

func mebibytes(bytes int) string { return fmt.Sprintf("%.1f", float64(bytes)/(1<<20)) }
