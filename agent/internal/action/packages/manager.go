package packages

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

const (
	// queryTimeout allows for a wait for the database's lock, and for dnf to fetch its lists.
	queryTimeout = 10 * time.Minute
	// repairTimeout is how long the agent waits. The package manager is not ended then.
	repairTimeout = time.Hour
	// maxQuoted bounds, in bytes, the package manager's words in an error.
	maxQuoted = 600
)

// manager is how one family of systems handles packages. Only recover submits anything.
type manager interface {
	// installed returns the packages of a name, in every architecture, or all packages for "".
	installed(ctx context.Context, name string) ([]pkg, error)
	// offered returns the versions that the repositories have of a name, the most preferred first.
	offered(ctx context.Context, name string) ([]pkg, error)
	// planInstall asks for one offered version or, if that is nil, for the manager's own choice. have is what the name has now.
	planInstall(ctx context.Context, name string, version *pkg, have []pkg) (transaction, error)
	planRemove(ctx context.Context, packages []pkg) (transaction, error)
	// recover waits for any other package manager, and completes the work of one that was interrupted.
	recover(ctx context.Context) error
	// fetchLists returns nil if the manager fetches them by itself.
	fetchLists() *command.Spec
	// ownCommand returns the policy's command for "Install" or "Remove", with %s for a package.
	ownCommand(verb string) (command.Spec, bool)
	compare(a, b string) int
}

// pkg is one version of a package, for one architecture.
type pkg struct {
	name, version string
	// label is the name, with the architecture if that is foreign: libc6:i386 or glibc.i686.
	label string
	// names are all the ways in which a rule can name it. id is the most exact, and is empty for dpkg.
	names []string
	id    string
	// foreign is true for another architecture than the host's own. needsArch is true if even a removal must name that.
	foreign, needsArch bool
	// unfinished is dpkg's state of a package that is there but not set up, such as half-configured.
	unfinished string
	held       bool
}

func (p pkg) String() string { return p.label + " " + p.version }

func (p pkg) same(other pkg) bool { return p.label == other.label && p.version == other.version }

func (p pkg) isNamed(name string) bool {
	return slices.ContainsFunc(p.names, func(own string) bool { return strings.EqualFold(own, name) })
}

func listOf(packages []pkg) string {
	texts := make([]string, len(packages))
	for i, p := range packages {
		texts[i] = p.String()
	}
	return strings.Join(texts, ", ")
}

// transaction is a command, and what the package manager says that it would do.
type transaction struct {
	command           command.Spec
	installs, removes []pkg
	// unseen says why that could not be asked.
	unseen string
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
		return &apt{host: host}, nil
	case "rpm":
		return newDNF(host), nil
	}
	return nil, fmt.Errorf("%s packages are not carried out: use dpkg or rpm, or shellcommands", name)
}

// has is true for a file that is not empty.
func has(host *rule.Host, path string) bool {
	info, err := os.Stat(filepath.Join(host.FS.Root, path))
	return err == nil && info.Size() > 0
}

// query runs a command whose output is to be parsed.
func query(ctx context.Context, host *rule.Host, args ...string) (command.Result, error) {
	result, err := host.Query(ctx, command.Spec{Args: args, Env: []string{"LC_ALL=C", "LANGUAGE="}, Timeout: queryTimeout})
	if err == nil && result.Truncated {
		err = fmt.Errorf("%s printed more than can be read", args[0])
	}
	return result, err
}

// ask is query for a command that must succeed.
func ask(ctx context.Context, host *rule.Host, args ...string) (string, error) {
	result, err := query(ctx, host, args...)
	if err == nil && result.ExitCode != 0 {
		err = failed(args[0], result)
	}
	return result.Stdout, err
}

func failed(program string, result command.Result) error {
	words := strings.Join(strings.Fields(cmp.Or(result.Stderr, result.Stdout)), " ")
	return fmt.Errorf("%s failed with exit status %d: %s", program, result.ExitCode, strings.ToValidUTF8(words[:min(len(words), maxQuoted)], ""))
}

// changing is a command that changes the package database.
func changing(env []string, args ...string) command.Spec {
	return command.Spec{Args: args, Env: env, Timeout: repairTimeout, Umask: new(0o022), Uninterruptible: true}
}

// fromSetting is changing for a command of the policy. Without %s, the package goes at the end.
func fromSetting(policy rule.Policy, setting string, env []string) (command.Spec, bool) {
	v, ok := policy.Setting(setting)
	spec := changing(env)
	if spec.Line, spec.Shell = v.Line(), true; !strings.Contains(v.Text, "%s") {
		spec.Line.Text += " %s"
	}
	return spec, ok
}
