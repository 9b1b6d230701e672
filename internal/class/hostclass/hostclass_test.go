package hostclass

import (
	"net/netip"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHostIsNamedBySystemNameAndAddress(t *testing.T) {
	host := Host{
		Name: "web-1.example.org", System: "Linux", Release: "6.1.0-9", Machine: "x86_64", Distribution: "ubuntu", Version: "24.04",
		Addresses:  []netip.Addr{netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("2001:db8::1")},
		Interfaces: []string{"lo", "eth0.7"},
	}
	assert.ElementsMatch(t, []string{
		"any", strconv.Itoa(strconv.IntSize) + "_bit", "linux", "x86_64", "linux_x86_64", "linux_6_1_0_9",
		"ubuntu", "ubuntu_24", "ubuntu_24_04", "web_1", "web_1_example_org", "example_org",
		"192_0_2_7", "ipv4_192", "ipv4_192_0", "ipv4_192_0_2", "ipv4_192_0_2_7", "ipv6_2001_db8__1",
		"net_iface_lo", "net_iface_eth0_7", "cfengine_2", "cfengine_2_2", "cfengine_2_2_10", "compiled_on_linux_gnu",
	}, host.Classes())
}

func TestDerivedDistributionsHaveTheirFamilysClass(t *testing.T) {
	assert.Subset(t, Host{Distribution: "ubuntu", Like: "debian"}.Classes(), []string{"ubuntu", "debian"})
	assert.Subset(t, Host{Distribution: "rhel", Version: "9.4", Like: "fedora"}.Classes(), []string{"redhat", "redhat_9"})
	rocky := Host{Distribution: "rocky", Like: "rhel centos fedora"}.Classes()
	assert.Contains(t, rocky, "redhat")
	assert.NotContains(t, rocky, "fedora")
}

func TestLocalHostKnowsItsSystem(t *testing.T) {
	assert.Contains(t, Local().Classes(), runtime.GOOS)
}
