//go:build stacked

// Small kernels, as in many CI machines, have no bonds or VLANs. make try-packages runs these tests in one that has.

package packets

import "testing"

func TestCountedOnceAcrossABond(t *testing.T) {
	if isolated(t) {
		newLab(t, Options{}, "ip link add bond0 type bond; ip link set eth0 down; ip link set eth0 master bond0; "+address("bond0")).exchange(1)
	}
}

func TestCountedOnceAcrossAVLAN(t *testing.T) {
	if isolated(t) {
		newLab(t, Options{}, "ip link add eth0.5 link eth0 type vlan id 5; "+address("eth0.5")).exchange(1, etherVLAN)
	}
}
