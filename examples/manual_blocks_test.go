package examples_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/fleet"
	"homeostat/internal/testutil/testenv"
)

// Blocks are known by their content as well as their fence, so that a missing language hides none.
func (b block) isPolicy() bool {
	return b.language == "cf2" || b.language != "yaml" && regexp.MustCompile(`^\s*[a-z]+:\n`).MatchString(b.text)
}

func (b block) isRollout() bool { return strings.Contains(b.text, "[[step]]") }

func (b block) isSettings() bool {
	table := b.language != "ini" && regexp.MustCompile(`^\s*\[+[a-z]`).MatchString(b.text)
	return (b.language == "toml" || table) && !b.isRollout()
}

// isServers reports whether a policy is for envagent serve: on a page about the fleet, one with no rules but admit and deny.
func (p page) isServers(b block) bool {
	rest := regexp.MustCompile(`\b(control|admit|deny):`).ReplaceAllString(b.text, "")
	return strings.Contains(p.path, "fleet") && !regexp.MustCompile(`(?m)^\s*[a-z]+:\s`).MatchString(rest)
}

func TestManualsPoliciesAreValid(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, p := range manual(t) {
		h := newHost(t)
		for _, b := range p.blocks {
			if b.file != "" {
				h.write(b.file, b.text, 0)
			}
		}
		for _, b := range p.blocks {
			if !b.isPolicy() {
				continue
			}
			file := cmp.Or(b.file, "cfagent.conf")
			if p.isServers(b) {
				file = "cfservd.conf"
			}
			h.write(file, b.text, 0)
			output, err := h.command(h.envagent, "check", "--json", "-f", file).Output()
			assert.NoError(t, err, "%s: %s", p.place(b), output)
			var report struct {
				Warnings []struct{ Problem string } `json:"policy_warnings"`
			}
			require.NoError(t, json.Unmarshal(output, &report), p.place(b))
			for _, warning := range report.Warnings {
				assert.Contains(t, warning.Problem, "actionsequence", "%s may leave out its control section, but no more", p.place(b))
			}
			checked++
		}
	}
	assert.NotZero(t, checked)
}

func TestManualsSettingsAreValid(t *testing.T) {
	t.Parallel()
	h, envd, checked := newHost(t), testenv.Binary(t, "envd"), 0
	for _, named := range []string{"etc/homeostat/mail-password", "usr/bin/logger", "bin/sh"} {
		h.write(named, "#!/bin/sh\n", 0)
	}
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if b.isSettings() {
				h.write("envd.toml", h.relocate(b.text), 0)
				output, err := h.command(envd, "check-config", "envd.toml").CombinedOutput()
				assert.NoError(t, err, "%s: %s", p.place(b), output)
				checked++
			}
		}
	}
	assert.NotZero(t, checked)
}

func TestManualsRolloutsAreValid(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile("canary-rollout.toml")
	require.NoError(t, err)
	rollouts := map[string]string{"canary-rollout.toml": string(example)}
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if b.isRollout() {
				rollouts[p.place(b)] = b.text
			}
		}
	}
	assert.Greater(t, len(rollouts), 1)
	hub := newHub(t)
	for place, text := range rollouts {
		hub.write("rollout.toml", text, 0)
		output, err := hub.command(hub.envagent, "fleet", "rollout", "start", "-n", "rollout.toml").CombinedOutput()
		assert.NoError(t, err, "%s: %s", place, output)
	}
}

// newHub serves a revision that is tagged v2 and v42, and has had a report from the host web1, which has the class canary.
func newHub(t *testing.T) host {
	hub, canary, git := newHost(t), newHost(t), testenv.NeedProgram(t, "git")
	succeed := func(cmd *exec.Cmd) []byte {
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s", cmd, output)
		return output
	}
	hub.write("repository/cfagent.conf", "control: actionsequence = ( files )\n", 0)
	for _, args := range []string{"init", "add .", "-c user.name=t -c user.email=t@example.org commit -m first", "tag v2", "tag v42"} {
		succeed(hub.command(git, strings.Fields("-C repository "+args)...))
	}
	hub.write("hub.conf", hub.relocate("control: PolicyRepository = ( /repository )\n")+"admit: /policy *\n", 0)
	server := hub.command(hub.envagent, "serve", "-f", "hub.conf", "--listen", "127.0.0.1:0")
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	var address string
	for lines := bufio.NewScanner(log); address == ""; {
		require.True(t, lines.Scan(), "the server ended")
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(lines.Text())
	}

	succeed(hub.command(hub.envagent, "fleet", "switch", "v42"))
	var invitation fleet.Invitation
	require.NoError(t, json.Unmarshal(succeed(hub.command(hub.envagent, "key", "token", "--json", "--name", "web1")), &invitation))
	inputs := canary.dir + "/inputs"
	succeed(canary.command(canary.envagent, "join", address, "--inputs", inputs, "--fingerprint", invitation.Fingerprint, "--token", invitation.Token))
	canary.publish()
	succeed(canary.command(canary.envagent, "run", "-q", "-D", "canary", "-f", inputs))
	return hub
}
