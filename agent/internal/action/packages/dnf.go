package packages

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

// dnf is rpm with dnf, or with yum where there is no dnf.
type dnf struct {
	host      *rule.Host
	rpm, tool string
	// arch is the family of the host's own, once it has been asked for.
	arch string
}

func newDNF(host *rule.Host) *dnf {
	m := &dnf{host: host, rpm: "rpm", tool: "dnf"}
	if program, ok := host.Policy.Setting("RPMcommand"); ok {
		m.rpm = program.Text
	}
	if !has(host, "/usr/bin/dnf") && has(host, "/usr/bin/yum") {
		m.tool = "yum"
	}
	return m
}

func (*dnf) compare(a, b string) int { return compareRPM(a, b) }

// recover has nothing to do: dnf waits for its lock, and rpm has no state between installed and not.
func (*dnf) recover(context.Context) error { return nil }

func (*dnf) fetchLists() *command.Spec { return nil }

func (m *dnf) ownCommand(verb string) (command.Spec, bool) {
	return fromSetting(m.host.Policy, "RPM"+verb+"Command", nil)
}

// rpmPackage needs m.arch, which installed sets.
func (m *dnf) rpmPackage(name, arch, version string) pkg {
	v := parseVersion(version)
	release := name + "-" + v.upstream + "-" + v.release
	p := pkg{name: name, version: version, label: name, id: release}
	if arch == "(none)" { // A signing key.
		p.names = []string{name, release}
		return p
	}
	// The family of armv7hl is arm. That of i686 is i386, and such a host has no second architecture.
	if p.foreign = arch != "noarch" && m.arch != "i386" && !strings.HasPrefix(arch, m.arch); p.foreign {
		p.label += "." + arch
	}
	p.id += "." + arch
	p.names = []string{p.label, name + "." + arch, name + "-" + v.upstream, release, p.id}
	return p
}

func (m *dnf) installed(ctx context.Context, name string) ([]pkg, error) {
	if m.arch == "" {
		arch, err := ask(ctx, m.host, m.rpm, "--eval", "%{_arch}")
		if m.arch = strings.TrimSpace(arch); err != nil {
			return nil, err
		}
	}
	if name == "" {
		name = "--all"
	}
	result, err := query(ctx, m.host, m.rpm, "-q", "--queryformat", `%{NAME} %{ARCH} %|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}\n`, name)
	if err != nil {
		return nil, err
	}
	// rpm exits with 1 for an unknown name, and also for a database that it cannot read.
	if result.ExitCode > 1 || strings.Contains(result.Stderr, "error:") {
		return nil, failed(m.rpm, result)
	}
	var packages []pkg
	for line := range strings.Lines(result.Stdout) {
		if words := strings.Fields(line); len(words) == 3 {
			packages = append(packages, m.rpmPackage(words[0], words[1], words[2]))
		}
	}
	return packages, nil
}

func (m *dnf) offered(ctx context.Context, name string) ([]pkg, error) {
	result, err := query(ctx, m.host, m.tool, "-q", "list", "--showduplicates", name)
	if err != nil {
		return nil, err
	} else if result.ExitCode != 0 && !strings.Contains(result.Stderr, "No matching") {
		return nil, failed(m.tool, result)
	}
	var offers []pkg
	// A row is name.arch, version and repository, and is folded if it is long.
	for _, match := range regexp.MustCompile(`(?m)^(\S+)\.(\w+)\s+(\S+-\S+)\s`).FindAllStringSubmatch(result.Stdout, -1) {
		if match[2] != "src" {
			offers = append(offers, m.rpmPackage(match[1], match[2], match[3]))
		}
	}
	slices.SortStableFunc(offers, func(a, b pkg) int { return compareRPM(b.version, a.version) })
	return offers, nil
}

func (m *dnf) planInstall(ctx context.Context, name string, version *pkg, have []pkg) (transaction, error) {
	args := []string{"install", name}
	switch {
	case version != nil && m.tool == "yum" && len(have) == 1 && compareRPM(version.version, have[0].version) < 0:
		args = []string{"downgrade", version.id}
	case version != nil:
		args[1] = version.id
	case len(have) > 0:
		args[0] = "upgrade"
	}
	t := transaction{command: changing(nil, slices.Concat([]string{m.tool, "-y"}, args)...)}
	if m.host.Dry && os.Geteuid() != 0 {
		t.unseen = m.tool + " tells only root what else it would install or remove"
		return t, nil
	}
	if m.tool == "dnf" { // So that a conflict shows as a list of what would have to go.
		args = append(args, "--allowerasing")
	}
	result, err := query(ctx, m.host, slices.Concat([]string{m.tool, "--assumeno"}, args)...)
	if err != nil {
		return t, err
	}
	table, _, listed := strings.Cut(result.Stdout, "\nTransaction Summary")
	if !listed && result.ExitCode != 0 {
		return t, failed(m.tool, result)
	}
	if t.installs, t.removes = m.readTable(table); len(t.removes) > 0 {
		t.command = changing(nil, slices.Concat([]string{m.tool, "-y"}, args)...)
	}
	return t, nil
}

// readTable reads the transaction that dnf and yum show before they ask. Under a heading such as "Removing:", a row
// begins with one space, and has a name, an architecture and a version. It is folded if it is long.
func (m *dnf) readTable(table string) (installs, removes []pkg) {
	var heading string
	var replaced []pkg
	rows := regexp.MustCompile(`(?m)^(?:(\w[^\n]*):$| (\S+)\s+(\w+)\s+(\S+)| +replacing +(?:(\S+)\.(\w+)|(\S+)\s+(\w+))\s+(\S+-\S+))`)
	for _, row := range rows.FindAllStringSubmatch(table, -1) {
		switch {
		case row[1] != "":
			heading, _, _ = strings.Cut(row[1], " ")
		case row[2] == "":
			replaced = append(replaced, m.rpmPackage(row[5]+row[7], row[6]+row[8], row[9]))
		case heading == "Removing":
			removes = append(removes, m.rpmPackage(row[2], row[3], row[4]))
		case slices.Contains([]string{"Installing", "Upgrading", "Updating", "Downgrading", "Reinstalling"}, heading):
			installs = append(installs, m.rpmPackage(row[2], row[3], row[4]))
		}
	}
	for _, old := range replaced { // dnf 5 also lists the version that an upgrade replaces.
		if !slices.ContainsFunc(slices.Concat(installs, removes), func(p pkg) bool { return p.label == old.label }) {
			removes = append(removes, old)
		}
	}
	return installs, removes
}

// planRemove asks rpm what depends on the packages, and what on those in turn, so that dnf has nothing to add.
func (m *dnf) planRemove(ctx context.Context, packages []pkg) (transaction, error) {
	t := transaction{removes: slices.Clone(packages)}
	for {
		var ids []string
		for _, p := range t.removes {
			ids = append(ids, p.id)
		}
		t.command = changing(nil, append([]string{m.tool, "-y", "--setopt=clean_requirements_on_remove=0", "remove"}, ids...)...)
		result, err := query(ctx, m.host, append([]string{m.rpm, "--erase", "--test"}, ids...)...)
		if err != nil || result.ExitCode == 0 {
			return t, err
		}
		for _, match := range regexp.MustCompile(`is needed by \(installed\) (\S+)-([^-\s]+-[^-\s]+)\.(\w+)\n`).FindAllStringSubmatch(result.Stderr, -1) {
			if p := m.rpmPackage(match[1], match[3], match[2]); !slices.ContainsFunc(t.removes, p.same) {
				t.removes = append(t.removes, p)
			}
		}
		if len(t.removes) == len(ids) {
			return t, failed(m.rpm, result)
		}
	}
}
