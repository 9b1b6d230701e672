package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"homeostat/internal/state/statedir"
)

// fleet has one real hub serve a crowd of simulated hosts. The crowd is a program of its own, since it
// uses the agent's internal packages. It fails if a round is over budget, or a record is lost.
func fleet(b bench) (table, error) {
	dir, err := b.folder("fleet")
	if err != nil {
		return table{}, err
	}
	envagent, state, crowd := b.bin+"/envagent", dir+"/hub", dir+"/crowd"
	if err := writeFleetPolicy(dir); err != nil {
		return table{}, err
	}
	hub, err := start(dir, exec.Command(envagent, "serve", "--state-dir", state, "-f", dir+"/cfservd.conf", "--listen", "127.0.0.1:0"))
	if err != nil {
		return table{}, err
	}
	defer hub.stop()
	var address []byte
	if err := hub.await("the address", func() bool {
		address, _ = os.ReadFile(filepath.Join(statedir.Under(state).Agent, "serve.address"))
		return len(address) > 0
	}); err != nil {
		return table{}, err
	}
	git := func(args ...string) []string {
		return append([]string{"git", "-C", dir + "/policy", "-c", "user.name=bench", "-c", "user.email=bench@example.org", "-c", "commit.gpgsign=false"}, args...)
	}
	var output []byte
	for _, command := range [][]string{
		git("init", "--quiet"), git("add", "."), git("commit", "--quiet", "--message", "Policy"),
		{envagent, "fleet", "switch", "--state-dir", state, "HEAD"},
		{"go", "build", "-o", crowd, "homeostat/agent/internal/fleet/crowd"},
		{crowd, "-hub", state, "-address", strings.TrimSpace(string(address)), "-pid", fmt.Sprint(hub.cmd.Process.Pid), "-scratch", dir + "/hosts", "-hosts", fmt.Sprint(b.hosts)},
	} {
		if output, err = exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			return table{}, fmt.Errorf("%s: %w: %s", command[0], err, output)
		}
	}
	result := table{title: fmt.Sprintf("One hub and %d hosts; after kill -9 it had every record, once", b.hosts)}
	if err := json.Unmarshal(output, &result.rows); err != nil {
		return table{}, err
	}
	for _, view := range []string{"fleet", "fleet wrong /etc/motd"} {
		cmd, begun := exec.Command(envagent, append(strings.Fields(view), "--state-dir", state)...), time.Now()
		if err := cmd.Run(); err != nil {
			return table{}, fmt.Errorf("envagent %s: %w", view, err)
		}
		cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		result.rows = append(result.rows, []string{"envagent " + view, "", fmt.Sprintf("%.1f", time.Since(begun).Seconds()), fmt.Sprintf("%.1f", cpu.Seconds())})
	}
	return result, nil
}

// writeFleetPolicy writes the hub's file, and a policy of ten files and about 50 KiB.
func writeFleetPolicy(dir string) error {
	files := map[string]string{
		"cfservd.conf":        fmt.Sprintf("control:\n  PolicyRepository = ( %s/policy )\nadmit:\n  /policy *\n", dir),
		"policy/cfagent.conf": "control:\n  actionsequence = ( files )\nimport:\n",
	}
	for part := range 9 {
		name := fmt.Sprintf("part%d.cf", part)
		files["policy/cfagent.conf"] += "  " + name + "\n"
		files["policy/"+name] = "files:\n"
		for rule := range 100 {
			files["policy/"+name] += fmt.Sprintf("  /srv/application%d/file%d.conf mode=644 action=fixall\n", part, rule)
		}
	}
	if err := os.Mkdir(dir+"/policy", 0o700); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
