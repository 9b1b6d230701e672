package config

import (
	"fmt"
	"net"
	"strconv"
)

const (
	// DefaultListen keeps the page and /metrics on this host.
	DefaultListen = "127.0.0.1:7309"
	// ListenOff serves neither.
	ListenOff = "off"
)

// CheckListen says why the page cannot listen on an address, or returns nil. Port 0 is any free one.
func CheckListen(address string) error {
	if address == ListenOff {
		return nil
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf(`%q is not an address with a port; use one such as %q, ":7309" for every interface, or %q`, address, DefaultListen, ListenOff)
	}
	return nil
}
