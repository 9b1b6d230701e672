//go:build !linux

package culprit

import (
	"errors"
	"net/netip"
)

var errNotLinux = errors.New("gateways and logins can be found only on Linux")

func gateways() ([]netip.Addr, error)   { return nil, errNotLinux }
func sshClients() ([]netip.Addr, error) { return nil, errNotLinux }
