package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// contender is a program that is run again and again on a host that needs no repair.
type contender struct {
	command, env []string
	// locks is a file to remove before each run, or "".
	locks        string
	cpu, elapsed []time.Duration
}

// envagent is given the rules of one section. Its locks are taken and recorded, but have always expired.
func (b bench) envagent(section, rules string) (*contender, error) {
	dir, err := b.folder("envagent")
	if err != nil {
		return nil, err
	}
	policy := fmt.Sprintf("control:\n actionsequence = ( %[1]s )\n IfElapsed = ( 0 )\n%[1]s:\n%s", section, rules)
	return &contender{command: []string{b.bin + "/envagent", "run", "-f", dir + "/policy.cf", "--state-dir", dir + "/state"}},
		os.WriteFile(dir+"/policy.cf", []byte(policy), 0o600)
}

// cfAgent is given files promises, with its locks as envagent's are. The lock of an insert_lines
// promise lasts a minute whatever ifelapsed says, so a policy that edits starts each run with none held.
func (b bench) cfAgent(promises string, edits bool) (*contender, error) {
	dir, err := b.folder("cf-agent")
	if err != nil {
		return nil, err
	}
	policy := `body common control { bundlesequence => { "main" }; }
body agent control { ifelapsed => "0"; }
body perms readable { mode => "644"; rxdirs => "false"; }
body depth_search below { depth => "inf"; }
body file_select plain { file_types => { "plain" }; file_result => "file_types"; }
bundle edit_line has(line) { insert_lines: "$(line)"; }
bundle agent main { files:
` + promises + "}\n"
	env, err := cfengineWorkdir(dir, policy)
	peer := &contender{command: []string{"cf-agent"}, env: env}
	if edits {
		peer.locks = dir + "/state/cf_lock.lmdb"
	}
	return peer, err
}

// cfengineWorkdir lays out dir for cfengine 3, and returns the environment that points it there.
func cfengineWorkdir(dir, policy string) ([]string, error) {
	promises, err := exec.LookPath("cf-promises")
	if err != nil {
		return nil, fmt.Errorf("%w; install it: apt-get install cfengine3", err)
	}
	for _, sub := range []string{"bin", "inputs", "state"} {
		err = errors.Join(err, os.Mkdir(filepath.Join(dir, sub), 0o700))
	}
	err = errors.Join(err, os.Symlink(promises, dir+"/bin/cf-promises"), os.WriteFile(dir+"/inputs/promises.cf", []byte(policy), 0o600))
	return append(os.Environ(), "CFENGINE_TEST_OVERRIDE_WORKDIR="+dir), err
}

// run notes one run's cost, and returns what it printed. wrapper is a command to put before it.
func (c *contender) run(wrapper ...string) (string, error) {
	if c.locks != "" {
		if err := os.RemoveAll(c.locks); err != nil {
			return "", err
		}
	}
	words := slices.Concat(wrapper, c.command)
	cmd, begun := exec.Command(words[0], words[1:]...), time.Now()
	cmd.Env = c.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", words[0], err, output)
	}
	c.cpu, c.elapsed = append(c.cpu, spent(cmd)), append(c.elapsed, time.Since(begun))
	return string(output), nil
}

// peakMiB asks time(1), because the peak that a child of this program reports starts at this program's own.
func (c contender) peakMiB() (string, error) {
	output, err := c.run("time", "-f", "%M")
	if err != nil {
		return "", err
	}
	kib, err := strconv.ParseFloat(strings.TrimSpace(output), 64)
	return fmt.Sprintf("%.1f", kib/1024), err
}

// race has the contenders take turns, after a round that is not counted. A converged run is silent.
func race(rounds int, contenders ...*contender) error {
	for round := range rounds + 1 {
		for _, c := range contenders {
			output, err := c.run()
			switch {
			case err != nil:
				return err
			case round == 0:
				c.cpu, c.elapsed = nil, nil
			case output != "":
				return fmt.Errorf("%s had something to say of a converged host: %s", c.command[0], output)
			}
		}
	}
	return nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
