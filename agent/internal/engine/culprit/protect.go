package culprit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/internal/proc"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

// lookupTimeout bounds the wait for a hub's addresses, since a flood may well have taken DNS down.
const lookupTimeout = 5 * time.Second

const vitalProgram = "one of the programs that keep the host watched and reachable"

// What keeps a host running and reachable, as patterns.
var (
	vitalUnits    = []string{"ssh.service", "sshd.service", "ssh@*", "sshd@*", "dropbear*", "envd.service", "envagent*", "systemd-*", "dbus*"}
	vitalPrograms = []string{"sshd", "sshd-*", "dropbear", "envd", "envagent"}
	// resolverFiles include those behind a local cache.
	resolverFiles = []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf", "/run/dnsmasq/resolv.conf"}
)

// Protection is what must never be given as a culprit. Where it cannot tell, it refuses.
type Protection struct {
	Dirs statedir.Dirs
	// networks, units and programs are the user's. The last two are patterns.
	networks        []netip.Prefix
	units, programs []string
}

// ReadProtection reads the members of NeverBlame.
func ReadProtection(dirs statedir.Dirs, neverBlame []rule.Value) (p Protection, problems []rule.Problem) {
	p.Dirs = dirs
	for _, v := range neverBlame {
		network, notNetwork := netip.ParsePrefix(v.Text)
		address, notAddress := netip.ParseAddr(v.Text)
		_, malformed := path.Match(v.Text, "")
		switch {
		case v.Pending:
		case notNetwork == nil:
			p.networks = append(p.networks, network)
		case notAddress == nil:
			p.networks = append(p.networks, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		case malformed == nil && path.IsAbs(v.Text):
			p.programs = append(p.programs, v.Text, safefs.Resolved(v.Text))
		case malformed == nil && strings.HasSuffix(v.Text, ".service"):
			p.units = append(p.units, v.Text)
		default:
			problems = append(problems, rule.Problem{Place: v.Place, Problem: fmt.Sprintf("NeverBlame cannot hold %q", v.Text),
				Remedy: "give an address, a network such as 192.0.2.0/24, a unit such as postgresql*.service, or a program's path"})
		}
	}
	return p, problems
}

func matchesAny(patterns []string, name string) bool { return series.Globs(patterns).Has(name) }

// Admit returns the culprit without its protected or ended processes, or says why nothing of it may be touched.
// unproven lets an address through that may be forged.
func (p Protection) Admit(ctx context.Context, c Culprit, unproven bool) (Culprit, error) {
	var why string
	var err error
	switch c.Kind {
	case rule.CulpritAddress:
		if !c.Handshake && !unproven {
			return Culprit{}, fmt.Errorf("%s has not completed the handshakes, and may be forged", c)
		}
		why, err = p.ofAddress(ctx, c.Name)
	case rule.CulpritUnit:
		if why = p.ofUnit(c.Name); why == "" && c.Name == serviceOf(os.Getpid()) {
			why = "the unit that the agent runs in"
		} else if why == "" {
			why, err = p.ofMembers(c.Name)
		}
	default:
		var free []proctable.ID
		if free, why, err = p.ofProcesses(c.Processes); len(free) > 0 {
			c.Processes, why = free, ""
		}
	}
	switch {
	case err != nil:
		return Culprit{}, fmt.Errorf("cannot tell whether %s is protected: %w", c, err)
	case why != "":
		return Culprit{}, fmt.Errorf("%s is %s", c, why)
	}
	return c, nil
}

func (p Protection) ofUnit(unit string) string {
	switch {
	case matchesAny(p.units, unit):
		return "in NeverBlame"
	case matchesAny(vitalUnits, unit):
		return "one of the units that keep the host running and reachable"
	}
	return ""
}

func serviceOf(pid int) string {
	cgroups, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup") // A process that has ended is in none.
	return proc.ServiceOf(string(cgroups))
}

// ofMembers says why a unit is protected for the sake of a program that runs in it.
func (p Protection) ofMembers(unit string) (why string, err error) {
	table, err := proctable.Read()
	for _, member := range table {
		if serviceOf(member.PID) != unit {
			continue
		}
		program := proctable.Executable(member.PID)
		switch listed := p.listedProgram(member.PID); {
		case listed != "":
			return "the unit of " + listed + ", which is in NeverBlame", nil
		case matchesAny(vitalPrograms, path.Base(program)):
			return "the unit of " + program + ", which is " + vitalProgram, nil
		case program == "" && len(p.programs) > 0 && proctable.Running(member.ID):
			return "", fmt.Errorf("the program of PID %d is hidden from the agent", member.PID)
		}
	}
	return "", err
}

// listedProgram returns the program or script of NeverBlame that a process runs, or nothing. The kernel names only a
// script's interpreter, so the script is taken to be the first argument that is a file.
func (p Protection) listedProgram(pid int) string {
	if len(p.programs) == 0 {
		return ""
	}
	if program := proctable.Executable(pid); matchesAny(p.programs, program) {
		return program
	}
	words, folder := proctable.Arguments(pid)
	for _, word := range words[min(1, len(words)):] {
		script := path.Clean(word)
		if !path.IsAbs(word) {
			script = path.Join(folder, word)
		}
		file, err := os.Stat(script)
		switch {
		case matchesAny(p.programs, script) && (err == nil || path.IsAbs(word)), err == nil && matchesAny(p.programs, safefs.Resolved(script)):
			return script
		case err == nil && file.Mode().IsRegular():
			return ""
		case !path.IsAbs(word): // The script may have changed its folder since.
			if i := slices.IndexFunc(p.programs, func(listed string) bool { return path.Base(listed) == path.Base(word) }); i >= 0 {
				return p.programs[i]
			}
		}
	}
	return ""
}

// ofProcesses returns those that are free, and why one of the others is not.
func (p Protection) ofProcesses(ids []proctable.ID) (free []proctable.ID, why string, err error) {
	table, err := proctable.Read()
	if err != nil {
		return nil, "", err
	}
	why, lineage := "no longer running", proctable.Lineage(table, os.Getpid())
	startedByListed := func(pid int) bool { // A script's work is done by what it starts.
		for ancestor := range proctable.Lineage(table, pid) {
			if ancestor != 1 && p.listedProgram(ancestor) != "" {
				return true
			}
		}
		return false
	}
	for _, id := range ids {
		program, unit := proctable.Executable(id.PID), serviceOf(id.PID)
		switch {
		case !proctable.Running(id):
		case id.PID == 1 || lineage[id.PID]:
			why = "init, or an ancestor of the agent"
		case program == "":
			why = "the kernel's, or hidden from the agent"
		case matchesAny(vitalPrograms, path.Base(program)):
			why = vitalProgram
		case p.listedProgram(id.PID) != "":
			why = "in NeverBlame"
		case len(p.programs) > 0 && startedByListed(id.PID):
			why = "started by a program in NeverBlame"
		case p.ofUnit(unit) != "":
			why = "in " + unit + ", which is " + p.ofUnit(unit)
		default:
			free = append(free, id)
		}
	}
	return free, why, nil
}

func (p Protection) ofAddress(ctx context.Context, name string) (why string, err error) {
	address, err := netip.ParseAddr(name)
	switch {
	case err != nil:
		return "", err
	case !address.IsGlobalUnicast():
		return "no address of another host beyond this link", nil
	case slices.ContainsFunc(p.networks, func(n netip.Prefix) bool { return n.Contains(address) }):
		return "in NeverBlame", nil
	}
	for _, kind := range []struct {
		what string
		list func() ([]netip.Addr, error)
	}{
		{"this host", ownAddresses}, {"a gateway of this host", gateways}, {"a resolver of this host", resolvers},
		{"logged in by ssh", sshClients}, {"this host's hub", func() ([]netip.Addr, error) { return p.hubs(ctx) }},
	} {
		list, err := kind.list()
		if err != nil || slices.ContainsFunc(list, func(a netip.Addr) bool { return a.Unmap().WithZone("") == address }) {
			return kind.what, err
		}
	}
	return "", nil
}

func ownAddresses() (own []netip.Addr, err error) {
	all, err := net.InterfaceAddrs()
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own, err
}

func resolvers() (found []netip.Addr, err error) {
	for _, file := range resolverFiles {
		text, err := plaintext.ReadFile(file, 1<<20)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); len(words) > 1 && words[0] == "nameserver" {
				server, _, _ := strings.Cut(words[1], "#")
				address, _ := netip.ParseAddr(server) // A malformed one is nobody's.
				found = append(found, address)
			}
		}
	}
	return found, nil
}

func (p Protection) hubs(ctx context.Context) (found []netip.Addr, err error) {
	hubs, err := identity.Open(p.Dirs).Hubs()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, hub := range hubs {
		if host, _, malformed := net.SplitHostPort(hub.Address); malformed == nil {
			addresses, failure := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
			found, err = append(found, addresses...), errors.Join(err, failure)
		}
	}
	return found, err
}
