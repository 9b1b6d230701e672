package services_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for a small server, and for a systemctl that really starts it.
func TestMain(m *testing.M) {
	program := map[string]func() error{"webcache": serve, "systemctl": systemctl}[filepath.Base(os.Args[0])]
	if program == nil {
		os.Exit(m.Run())
	}
	if err := program(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func inHome(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

// serve tells each caller the mood that it read at its start. Some moods are ways to be broken.
func serve() error {
	text, err := os.ReadFile(inHome("etc/webcache.conf"))
	if err != nil {
		return err
	}
	settings := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[key] = value
	}
	life := 2 * time.Minute
	switch settings["mood"] {
	case "crash":
		return os.ErrInvalid
	case "deaf":
		time.Sleep(life)
		return nil
	case "brief":
		life = 400 * time.Millisecond
	}
	listener, err := net.Listen("tcp", settings["listen"])
	if err != nil {
		return err
	}
	time.AfterFunc(life, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		_, _ = fmt.Fprint(conn, settings["mood"])
		_ = conn.Close()
	}
}

func systemctl() error {
	if os.Args[1] == "show" {
		load, active, outdated := "not-found", "inactive", "no"
		if _, err := os.Stat(inHome("installed")); err == nil {
			load = "loaded"
		}
		if _, err := os.Stat(inHome("outdated")); err == nil {
			outdated = "yes"
		}
		if running(os.Getenv("HOME")) {
			active = "active"
		}
		fmt.Printf("LoadState=%s\nActiveState=%s\nNeedDaemonReload=%s\n", load, active, outdated)
		return nil
	}
	if os.Args[1] == "is-enabled" {
		file := "disabled"
		if _, err := os.Stat(inHome("enabled")); err == nil {
			file = "enabled"
		}
		fmt.Println(file)
		return nil
	}
	verb := os.Args[2]
	calls, _ := os.ReadFile(inHome("calls"))
	if err := os.WriteFile(inHome("calls"), fmt.Appendln(calls, verb), 0o644); err != nil {
		return err
	}
	switch verb {
	case "enable":
		return os.WriteFile(inHome("enabled"), nil, 0o644)
	case "daemon-reload":
		return os.Remove(inHome("outdated"))
	case "start", "restart", "reload":
		return start()
	}
	return nil
}

// start hands the server a lock, which it holds for as long as it lives.
func start() error {
	stop(os.Getenv("HOME"))
	pidFile, err := os.Create(inHome("pid"))
	if err != nil {
		return err
	}
	defer pidFile.Close()
	if err := syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	server := &exec.Cmd{Path: inHome("bin/webcache"), ExtraFiles: []*os.File{pidFile}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := server.Start(); err != nil {
		return err
	}
	_, err = fmt.Fprint(pidFile, server.Process.Pid)
	return err
}

func running(home string) bool {
	pidFile, err := os.Open(home + "/pid")
	if err != nil {
		return false
	}
	defer pidFile.Close()
	return syscall.Flock(int(pidFile.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

func stop(home string) {
	text, _ := os.ReadFile(home + "/pid")
	if pid, err := strconv.Atoi(string(text)); err == nil && running(home) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		for running(home) {
			time.Sleep(5 * time.Millisecond)
		}
	}
}
