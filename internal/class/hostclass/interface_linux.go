package hostclass

import (
	"net"

	"golang.org/x/sys/unix"
)

// hasIPv4 asks about the one interface. Its Addrs would list those of all, on a host that may have thousands.
func hasIPv4(i net.Interface) bool {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq(i.Name)
	return err == nil && unix.IoctlIfreq(socket, unix.SIOCGIFADDR, request) == nil
}
