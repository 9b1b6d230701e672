package main

import (
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// gate times envagent from start to exit against a live feed, beside a program that does nothing.
func gate(b bench) (table, error) {
	const runs = 300
	dir, err := b.folder("gate")
	if err != nil {
		return table{}, err
	}
	daemon, err := b.startEnvd(dir)
	if err != nil {
		return table{}, err
	}
	defer daemon.stop()
	result := table{
		title: fmt.Sprintf("One answer, over %d runs", runs),
		rows:  [][]string{{"command", "median ms", "95th percentile ms", "CPU ms"}},
	}
	for _, c := range []struct {
		name    string
		command []string
	}{
		{"envagent when", []string{b.bin + "/envagent", "when", "--state-dir", dir, "envd_fresh.!(www_in_high_dev3|wwws_in_high_anomalous)"}},
		{"true", []string{"true"}},
	} {
		var times []time.Duration
		var cpu time.Duration
		for range runs {
			cmd, begun := exec.Command(c.command[0], c.command[1:]...), time.Now()
			if err := cmd.Run(); err != nil {
				return table{}, fmt.Errorf("%s: %w", c.name, err)
			}
			times = append(times, time.Since(begun))
			cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		slices.Sort(times)
		result.rows = append(result.rows, []string{c.name, milliseconds(times[runs/2]), milliseconds(times[runs*95/100]), milliseconds(cpu / runs)})
	}
	return result, nil
}
