package policy

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"homeostat/internal/class/classexpr"
)

// joinDomain takes a host whose name has no domain to be in the policy's, and sets its classes.
func (s *Scope) joinDomain(t truth) {
	name := s.host().Name
	if strings.Contains(name, ".") {
		return
	}
	full, _ := s.hostVariable("fqhost")
	for _, each := range []string{full, strings.TrimPrefix(full, name+".")} {
		if class := classexpr.Canonify(each); !s.negated[class] {
			s.classes[class] = max(s.classes[class], t)
		}
	}
}

// interfaceAddress reads ipv4[eth0], and ipv4_1[eth0] to ipv4_3[eth0], which give so many of the address's
// numbers. The value is empty if the name has that form, but the host has no such address.
func interfaceAddress(name string) (value string, ok bool) {
	array, key, indexed := strings.Cut(strings.TrimPrefix(name, "global."), "[")
	numbers := slices.Index([]string{"ipv4_1", "ipv4_2", "ipv4_3", "ipv4"}, array) + 1
	if !indexed || numbers == 0 {
		return "", false
	}
	interfaces, _ := net.Interfaces() // A sandbox may forbid asking.
	for _, each := range interfaces {
		if classexpr.Canonify(each.Name) != classexpr.Canonify(strings.TrimSuffix(key, "]")) {
			continue
		}
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
				return strings.Join(strings.Split(prefix.Addr().String(), ".")[:numbers], "."), true
			}
		}
	}
	return "", true
}
