// Package hostclass names this host as cfengine does: by system, name and address.
// It asks only the kernel and os-release, and looks no name up.
package hostclass

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"homeostat/internal/class/classexpr"
	"homeostat/internal/text/plaintext"
)

// Host is what the classes are made from. An empty field gives no class.
type Host struct {
	// Name, System, Release and Machine are as uname prints them.
	Name, System, Release, Machine string
	// Distribution and Version are os-release's ID and VERSION_ID.
	Distribution, Version string
	// Like is its ID_LIKE.
	Like      string
	Addresses []netip.Addr
	// Interfaces are the names of those that are up and have an IPv4 address.
	Interfaces []string
}

// Local describes this host, leaving out what it cannot find.
func Local() Host {
	var host Host
	var uname unix.Utsname
	if unix.Uname(&uname) == nil {
		host.Name = unix.ByteSliceToString(uname.Nodename[:])
		host.System = unix.ByteSliceToString(uname.Sysname[:])
		host.Release = unix.ByteSliceToString(uname.Release[:])
		host.Machine = unix.ByteSliceToString(uname.Machine[:])
	}
	for _, path := range []string{"/etc/os-release", "/usr/lib/os-release"} {
		if text, err := plaintext.ReadFile(path, 64<<10); err == nil {
			host.Distribution, host.Version = releaseField(string(text), "ID"), releaseField(string(text), "VERSION_ID")
			host.Like = releaseField(string(text), "ID_LIKE")
			break
		}
	}
	addresses, _ := net.InterfaceAddrs() // A sandbox may forbid asking.
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			host.Addresses = append(host.Addresses, prefix.Addr())
		}
	}
	interfaces, _ := net.Interfaces()
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 && hasIPv4(each) {
			host.Interfaces = append(host.Interfaces, each.Name)
		}
	}
	return host
}

func releaseField(text, key string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), key+"="); ok {
			return strings.Trim(value, `"'`)
		}
	}
	return ""
}

// Classes returns the host's classes, sorted. They include "any".
func (h Host) Classes() []string {
	system := strings.ToLower(h.System)
	names := []string{"any", strconv.Itoa(strconv.IntSize) + "_bit", h.Machine}
	names = append(names, prefixes(system, h.Machine)...)
	names = append(names, prefixes(system, h.Release)...)
	names = append(names, prefixes(h.Distribution, strings.Split(h.Version, ".")...)...)
	names = append(names, h.families()...)
	names = append(names, prefixes("cfengine", "2", "2", "10")[1:]...)
	if system == "linux" {
		names = append(names, "compiled_on_linux_gnu")
	}
	for _, name := range h.Interfaces {
		names = append(names, "net_iface_"+name)
	}
	for _, name := range []string{h.Name, strings.ToLower(h.Name)} {
		short, domain, _ := strings.Cut(name, ".")
		names = append(names, name, short, domain)
	}
	for _, address := range h.Addresses {
		switch {
		case !address.IsGlobalUnicast(): // Loopback and link-local addresses tell no hosts apart.
		case address.Is4():
			names = append(names, address.String())
			names = append(names, prefixes("ipv4", strings.Split(address.String(), ".")...)[1:]...)
		default:
			names = append(names, "ipv6_"+address.String())
		}
	}
	for i, name := range names {
		names[i] = classexpr.Canonify(name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// FromCfengine is true for the classes that name an interface, or cfengine 2 itself.
func FromCfengine(class string) bool {
	return strings.HasPrefix(class, "net_iface_") || strings.HasPrefix(class, "cfengine_2") || class == "compiled_on_linux_gnu"
}

// families gives cfengine's names for the distribution and for those that it derives from.
func (h Host) families() []string {
	var names []string
	for id := range strings.FieldsSeq(h.Distribution + " " + h.Like) {
		names = append(names, map[string]string{"debian": "debian", "rhel": "redhat", "fedora": "redhat", "suse": "SuSE"}[id])
	}
	if h.Distribution == "rhel" {
		names = append(names, prefixes("redhat", strings.Split(h.Version, ".")...)...)
	}
	return names
}

// prefixes returns a, a_b, a_b_c and so on, up to the first empty part.
func prefixes(name string, parts ...string) []string {
	names := []string{name}
	for _, part := range parts {
		if name == "" || part == "" {
			break
		}
		name += "_" + part
		names = append(names, name)
	}
	return names
}
