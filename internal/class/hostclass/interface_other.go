//go:build !linux

package hostclass

import (
	"net"
	"slices"
)

func hasIPv4(i net.Interface) bool {
	addresses, _ := i.Addrs() // A sandbox may forbid asking.
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.To4() != nil
	})
}
