package packages

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

const (
	// exactNames keeps apt from reading a name that it does not know as a regular expression.
	exactNames  = "-oAPT::Cmd::Pattern-Only=true"
	waitForLock = "-oDPkg::Lock::Timeout=120"
)

// apt is dpkg with apt-get.
type apt struct {
	host *rule.Host
	// arch is the host's own, once it has been asked for.
	arch string
}

func aptEnv() []string { return []string{"DEBIAN_FRONTEND=noninteractive"} }

// aptGet keeps changed configuration files, and removes no package for being unused, whatever apt.conf says.
func aptGet(args ...string) command.Spec {
	return changing(aptEnv(), append([]string{
		"apt-get", "-y", "-q", exactNames, waitForLock, "-oAPT::Get::AutomaticRemove=false",
		"-oDpkg::Options::=--force-confdef", "-oDpkg::Options::=--force-confold",
	}, args...)...)
}

func (*apt) compare(a, b string) int { return compareDebian(a, b) }

func (*apt) fetchLists() *command.Spec {
	return &command.Spec{Args: []string{"apt-get", "-q", "update"}, Env: aptEnv(), Timeout: queryTimeout, Umask: new(0o022), Detach: true}
}

func (m *apt) ownCommand(verb string) (command.Spec, bool) {
	return fromSetting(m.host.Policy, "DPKG"+verb+"Command", aptEnv())
}

// debianPackage takes a name as apt prints it, which has an architecture only if that is foreign.
func debianPackage(label, arch, version string) pkg {
	name, _, foreign := strings.Cut(label, ":")
	return pkg{name: name, version: version, label: label, names: []string{label, name + ":" + arch}, foreign: foreign}
}

func (m *apt) installed(ctx context.Context, name string) ([]pkg, error) {
	args := []string{"dpkg-query", "--show", `--showformat=${Status} ${Package} ${Architecture} ${Version} ${Multi-Arch}\n`}
	if name != "" {
		args = append(args, name)
	}
	result, err := query(ctx, m.host, args...)
	if err != nil {
		return nil, err
	} else if result.ExitCode > 1 { // 1 is for an unknown name.
		return nil, failed(args[0], result)
	}
	var packages []pkg
	for line := range strings.Lines(result.Stdout) {
		words := strings.Fields(line)
		if len(words) < 6 || words[2] == "not-installed" || words[2] == "config-files" {
			continue
		}
		wish, state, label, arch, version := words[0], words[2], words[3], words[4], words[5]
		if arch != "all" && m.arch == "" {
			if m.arch, err = ask(ctx, m.host, "dpkg", "--print-architecture"); err != nil {
				return nil, err
			}
		}
		if arch != "all" && arch != strings.TrimSpace(m.arch) {
			label += ":" + arch
		}
		p := debianPackage(label, arch, version)
		p.held, p.needsArch = wish == "hold", words[len(words)-1] == "same"
		if state != "installed" && !strings.HasPrefix(state, "triggers-") {
			p.unfinished = state
		}
		packages = append(packages, p)
	}
	return packages, nil
}

// offered leaves out the versions that apt_preferences(5) forbids.
func (m *apt) offered(ctx context.Context, name string) ([]pkg, error) {
	output, err := ask(ctx, m.host, "apt-cache", exactNames, "policy", name)
	_, arch, _ := strings.Cut(name, ":")
	var (
		offers     []pkg
		label      string
		priorities = map[string]int{}
	)
	row := regexp.MustCompile(`^ (?:\*\*\*|   ) (\S+) (\d+)\n`)
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, " ") {
			label = strings.TrimSuffix(line, ":\n")
		} else if match := row.FindStringSubmatch(line); match != nil {
			offers = append(offers, debianPackage(label, arch, match[1]))
			priorities[match[1]], _ = strconv.Atoi(match[2]) // The pattern lets only digits through.
		}
	}
	slices.SortStableFunc(offers, func(a, b pkg) int { return cmp.Compare(priorities[b.version], priorities[a.version]) })
	return offers, err
}

func (m *apt) planInstall(ctx context.Context, name string, version *pkg, have []pkg) (transaction, error) {
	args := []string{"install", name}
	if version != nil {
		args = []string{"--allow-downgrades", "install", name + "=" + version.version}
	}
	if slices.ContainsFunc(have, isHalfInstalled) {
		args = append([]string{"--reinstall"}, args...)
	}
	t, err := m.simulate(ctx, args)
	if len(t.removes) == 0 { // That holds even if the database changes meanwhile.
		t.command = aptGet(append([]string{"--no-remove"}, args...)...)
	}
	return t, err
}

func (m *apt) planRemove(ctx context.Context, packages []pkg) (transaction, error) {
	args := []string{"remove"}
	if slices.ContainsFunc(packages, isHalfInstalled) { // dpkg would otherwise want it installed whole first.
		args = []string{"-oDpkg::Options::=--force-remove-reinstreq", "remove"}
	}
	for _, p := range packages {
		args = append(args, p.label)
	}
	return m.simulate(ctx, args)
}

func isHalfInstalled(p pkg) bool { return p.unfinished == "half-installed" }

func (m *apt) simulate(ctx context.Context, args []string) (transaction, error) {
	t := transaction{command: aptGet(args...)}
	result, err := query(ctx, m.host, aptGet(append([]string{"--simulate"}, args...)...).Args...)
	if err != nil {
		return t, err
	} else if result.ExitCode != 0 {
		if _, unmet, ok := strings.Cut(result.Stdout, "unmet dependencies:"); ok {
			result.Stderr += unmet
		}
		return t, failed("apt-get", result)
	}
	// Every package that is unpacked is also configured, and one that was unpacked before is only configured.
	for _, match := range regexp.MustCompile(`(?m)^Conf (\S+) \((\S+) .*?\[(\S+)\]\)`).FindAllStringSubmatch(result.Stdout, -1) {
		t.installs = append(t.installs, debianPackage(match[1], match[3], match[2]))
	}
	for _, match := range regexp.MustCompile(`(?m)^(?:Remv|Purg) (\S+)(?: \[(\S+)\])?`).FindAllStringSubmatch(result.Stdout, -1) {
		t.removes = append(t.removes, debianPackage(match[1], "", match[2]))
	}
	return t, nil
}

func (m *apt) recover(ctx context.Context) error {
	complaint, err := m.check(ctx)
	if strings.Contains(complaint, "dpkg --configure -a") {
		m.attempt(changing(aptEnv(), "dpkg", "--force-confdef", "--force-confold", "--configure", "-a"))
		complaint, err = m.check(ctx)
	}
	if complaint == "" {
		return err
	}
	// Dependencies that someone broke on purpose, with dpkg --force-depends, are not the agent's to mend.
	all, err := m.installed(ctx, "")
	if slices.ContainsFunc(all, func(p pkg) bool { return p.unfinished != "" }) {
		m.attempt(aptGet("--no-remove", "--fix-broken", "install"))
	}
	return err
}

// check returns what apt finds wrong with the database. Except in a dry run, it waits for the lock.
func (m *apt) check(ctx context.Context) (complaint string, err error) {
	args := []string{"apt-get", "-q", waitForLock, "check"}
	if m.host.Dry {
		args = []string{"apt-get", "-q", "--simulate", "check"}
	}
	result, err := query(ctx, m.host, args...)
	switch {
	case err != nil || result.ExitCode == 0:
		return "", err
	case regexp.MustCompile(`Could not (get|open) lock`).MatchString(result.Stderr):
		return "", errors.New("the package database cannot be locked: " + failed(args[0], result).Error())
	}
	return result.Stderr, nil
}

// attempt lets a command fail. The rule's own repair may be the cure, and otherwise meets the same fault and reports it.
func (m *apt) attempt(spec command.Spec) {
	run := plan.Run{Command: spec, Quiet: true, Effect: "completes an interrupted installation"}
	m.host.Submit(plan.Step{Object: "dpkg", Changes: []plan.Change{run}, Retried: func() bool { return true }})
}
