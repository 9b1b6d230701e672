package packages

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/command"
	"homeostat/agent/internal/rule"
)

// repairTimeout is long, since a package manager that is ended halfway leaves work for a person.
const repairTimeout = time.Hour

// manager is how one family of systems handles packages.
type manager struct {
	// prefix starts the names of its settings, as in DPKGInstallCommand.
	prefix string
	// query takes a name and prints, for each package of that name, its state and its version.
	query []string
	// tool takes "install" or "remove", and a name.
	tool []string
	env  []string
	// pin joins a name to an exact version.
	pin string
	// upgrade is the tool's verb for a package that is installed already.
	upgrade string
	compare func(have, want string) int
}

func managerFor(name string, host *rule.Host) (manager, error) {
	if name == "" {
		name = "rpm"
		if has(host, "/var/lib/dpkg/status") {
			name = "dpkg"
		}
	}
	switch name {
	case "dpkg":
		return manager{
			prefix: "DPKG",
			query:  []string{"dpkg-query", "--show", `--showformat=${Status} ${Version}\n`},
			tool: []string{"apt-get", "-y", "-q", "-o", "APT::Cmd::Pattern-Only=true", "-o", "DPkg::Lock::Timeout=120",
				"-o", "Dpkg::Options::=--force-confdef", "-o", "Dpkg::Options::=--force-confold"},
			env: []string{"DEBIAN_FRONTEND=noninteractive"},
			pin: "=", upgrade: "install", compare: compareDebian,
		}, nil
	case "rpm":
		m := manager{
			prefix: "RPM",
			query:  []string{"rpm", "-q", "--queryformat", `installed %|EPOCH?{%{EPOCH}}:{0}|:%{VERSION}-%{RELEASE}\n`},
			tool:   []string{"dnf", "-y"},
			pin:    "-", upgrade: "upgrade", compare: compareRPM,
		}
		if program, ok := host.Policy.Setting("RPMcommand"); ok {
			m.query[0] = program.Text
		}
		if !has(host, "/usr/bin/dnf") && has(host, "/usr/bin/yum") {
			m.tool[0] = "yum"
		}
		return m, nil
	}
	return manager{}, fmt.Errorf("%s packages are not carried out: use dpkg or rpm, or shellcommands", name)
}

// has is true for a file that is not empty.
func has(host *rule.Host, path string) bool {
	info, err := os.Stat(filepath.Join(host.FS.Root, path))
	return err == nil && info.Size() > 0
}

// installed returns the versions of a package that are installed and set up.
func (m manager) installed(ctx context.Context, host *rule.Host, name string) ([]string, error) {
	result, err := host.Query(ctx, command.Spec{Args: append(m.query, name), Env: []string{"LC_ALL=C"}, Timeout: time.Minute})
	if err != nil {
		return nil, err
	}
	// Both exit with 1 for an unknown package, and rpm also for a database that it cannot read.
	if result.ExitCode > 1 || result.ExitCode == 1 && strings.Contains(result.Stderr, "error:") {
		return nil, fmt.Errorf("%s failed with exit status %d: %s", m.query[0], result.ExitCode, strings.TrimSpace(result.Stderr))
	}
	var versions []string
	for line := range strings.Lines(result.Stdout) {
		words := strings.Fields(line)
		if n := len(words); n >= 2 && (words[n-2] == "installed" || strings.HasPrefix(words[n-2], "triggers-")) {
			versions = append(versions, words[n-1])
		}
	}
	return versions, nil
}

// repair returns the policy's own command if it has one, and otherwise the manager's.
func (a action) repair(m manager, policy rule.Policy, installed bool) command.Spec {
	spec := command.Spec{Env: m.env, Timeout: repairTimeout, Umask: new(0o022), Detach: true}
	verb, setting, target := "install", "InstallCommand", a.name
	switch {
	case a.verb == "remove":
		verb, setting = "remove", "RemoveCommand"
		if m.prefix == "RPM" && a.version != "" && a.relation == "eq" {
			target += m.pin + a.version // rpm may hold several versions of a name, as of the kernel.
		}
	case a.version != "" && a.relation == "eq":
		target += m.pin + a.version
	case installed:
		verb = m.upgrade
	}
	if line, ok := policy.Setting(m.prefix + setting); ok {
		spec.Line, spec.Shell = withName(line.Line(), a.name), true
	} else {
		spec.Args = slices.Concat(m.tool, []string{verb, target})
	}
	return spec
}

// withName puts a package's name in place of %s or, if there is none, at the end.
func withName(line command.Line, name string) command.Line {
	if !strings.Contains(line.Text, "%s") {
		line.Text += " %s"
	}
	return line.Replace("%s", name)
}
