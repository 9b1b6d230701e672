package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// monitor is a running daemon that has taken its first sample.
type monitor struct {
	process
	// sample has it take another, and returns how many it has taken since it started.
	sample func() (int64, error)
}

// startEnvd runs the daemon with its default settings. It samples by its own clock.
func (b bench) startEnvd(dir string, flags ...string) (monitor, error) {
	run := statedir.Under(dir).Run // It is put in memory, where /run is.
	if err := exec.Command("mount", "--mkdir", "-t", "tmpfs", "-o", "mode=755", "run", run).Run(); err != nil {
		return monitor{}, err
	}
	p, err := start(dir, exec.Command(b.bin+"/envd", append([]string{"run", "--interval", "1s", "--state-dir", dir}, flags...)...))
	if err != nil {
		return monitor{}, err
	}
	taken := func() (most int64) {
		f, _ := feed.Read(run) // There is none at first.
		for _, observable := range f.Observables {
			most = max(most, observable.Samples)
		}
		return most
	}
	sample := func() (int64, error) {
		before := taken()
		err := p.await("a sample", func() bool { return taken() > before })
		return taken(), err
	}
	_, err = sample()
	p.mount = run
	return monitor{p, sample}, err
}

func startNodeExporter(dir string) (monitor, error) {
	const address = "127.0.0.1:9100"
	cmd := exec.Command("prometheus-node-exporter", "--web.listen-address="+address, "--collector.processes", "--collector.tcpstat", "--no-collector.systemd")
	return startExporter(dir, cmd, address, `node_scrape_collector_success{collector="processes"} 1`, `node_scrape_collector_success{collector="tcpstat"} 1`)
}

// startProcessExporter groups processes by cgroup, as envd does. Its costly look at threads and at smaps is off.
func startProcessExporter(dir string) (monitor, error) {
	const address, settings = "127.0.0.1:9256", `process_names: [{name: "{{.Cgroups}}", cmdline: [".+"]}]`
	if err := os.WriteFile(dir+"/settings.yml", []byte(settings), 0o600); err != nil {
		return monitor{}, err
	}
	cmd := exec.Command("prometheus-process-exporter", "-web.listen-address="+address, "-config.path="+dir+"/settings.yml", "-threads=false", "-gather-smaps=false")
	return startExporter(dir, cmd, address, "namedprocess_namegroup_num_procs{")
}

// startExporter drives one by scrapes, each of which must hold some lines. Like Prometheus, it keeps its connection.
func startExporter(dir string, cmd *exec.Cmd, address string, wanted ...string) (monitor, error) {
	p, err := start(dir, cmd)
	if err != nil {
		return monitor{}, err
	}
	var taken int64
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableCompression: true}}
	sample := func() (int64, error) {
		taken++
		return taken, scrape(client, "http://"+address+"/metrics", wanted)
	}
	return monitor{p, sample}, p.await("a scrape", func() bool { _, err := sample(); return err == nil })
}

func scrape(client *http.Client, url string, wanted []string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	for _, line := range wanted {
		if !bytes.Contains(metrics, []byte(line)) {
			err = errors.Join(err, fmt.Errorf("%s lacks %s", url, line))
		}
	}
	return err
}

// startAtop records every process. The empty ATOPACCT keeps it from switching on the kernel's process accounting.
func startAtop(dir string) (monitor, error) {
	cmd := exec.Command("atop", "-w", dir+"/record", "3600")
	cmd.Env = append(os.Environ(), "ATOPACCT=")
	p, err := start(dir, cmd)
	if err != nil {
		return monitor{}, err
	}
	return woken(p, syscall.SIGUSR1, func() int64 {
		const header = 4096 // It is written before the first sample.
		info, err := os.Stat(dir + "/record")
		if err != nil || info.Size() < header {
			return 0
		}
		return info.Size()
	})
}

func startMonit(dir string) (monitor, error) {
	settings := fmt.Sprintf(`set daemon 3600
set pidfile %[1]s/pid
set idfile %[1]s/id
set statefile %[1]s/state
check system bench
check filesystem root with path /
check network loopback with interface lo
check process self with pidfile %[1]s/pid
`, dir)
	if err := os.WriteFile(dir+"/monitrc", []byte(settings), 0o600); err != nil {
		return monitor{}, err
	}
	// Only with -v does it say when a cycle reaches its last check.
	p, err := start(dir, exec.Command("monit", "-I", "-v", "-l", dir+"/log", "-c", dir+"/monitrc"))
	if err != nil {
		return monitor{}, err
	}
	return woken(p, syscall.SIGUSR1, func() int64 {
		log, _ := os.ReadFile(dir + "/log")
		return int64(bytes.Count(log, []byte("'self' zombie check")))
	})
}

func startCfMonitord(dir string) (monitor, error) {
	env, err := cfengineWorkdir(dir, "body common control { bundlesequence => { \"main\" }; }\nbundle agent main { }\n")
	if err != nil {
		return monitor{}, err
	}
	cmd := exec.Command("cf-monitord", "--no-fork")
	cmd.Env = env
	p, err := start(dir, cmd)
	if err != nil {
		return monitor{}, err
	}
	return woken(p, syscall.SIGUSR2, func() int64 {
		info, err := os.Stat(dir + "/state/env_data")
		if err != nil {
			return 0
		}
		return info.ModTime().UnixNano()
	})
}

// woken drives a daemon that samples at a signal. progress starts at 0 and changes with each sample.
func woken(p process, signal syscall.Signal, progress func() int64) (monitor, error) {
	var taken int64
	finish := func(before int64) error {
		err := p.await("a sample", func() bool { return progress() != before })
		time.Sleep(200 * time.Millisecond) // It tidies up, and goes back to sleep.
		taken++
		return err
	}
	sample := func() (int64, error) {
		before := progress()
		if err := p.cmd.Process.Signal(signal); err != nil {
			return taken, err
		}
		err := finish(before)
		return taken, err
	}
	return monitor{p, sample}, finish(0)
}
