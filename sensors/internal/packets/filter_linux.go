package packets

import (
	"maps"
	"math"
	"slices"

	"golang.org/x/net/bpf"
)

const (
	// transportBytes reach just past TCP's flags.
	transportBytes = 14
	// chainBytes is the snap length where headers are chained: IPv6 extensions, and inner VLAN tags.
	chainBytes = 256
	// maxFilteredLinks keeps the filter short. Further links are left out after capture.
	maxFilteredLinks = 32
)

// filter has the kernel pass the headers of one IP packet in oneIn, at random, from the links that matter.
func filter(t *topology, oneIn uint32) ([]bpf.RawInstruction, error) {
	var program []bpf.Instruction
	// on runs the steps only if the value last loaded is this one.
	on := func(value uint32, steps ...bpf.Instruction) {
		program = append(append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(steps))}), steps...)
	}
	drop, keepChain := bpf.RetConstant{}, bpf.RetConstant{Val: chainBytes}
	if oneIn > 1 {
		program = append(program, bpf.LoadExtension{Num: bpf.ExtRand},
			bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: math.MaxUint32 / oneIn, SkipFalse: 1}, drop)
	}
	links := slices.DeleteFunc(slices.Sorted(maps.Keys(t.roles)), func(index int) bool { return t.roles[index] != ignored && t.roles[index] != trunk })
	for _, index := range links[:min(len(links), maxFilteredLinks)] {
		program = append(program, bpf.LoadExtension{Num: bpf.ExtInterfaceIndex})
		if t.roles[index] == ignored {
			on(uint32(index), drop)
		} else {
			on(uint32(index), bpf.LoadExtension{Num: bpf.ExtVLANTagPresent}, bpf.JumpIf{Cond: bpf.JumpEqual, SkipTrue: 1}, drop)
		}
	}
	program = append(program, bpf.LoadExtension{Num: bpf.ExtProto})
	for _, tag := range []uint32{etherVLAN, etherQinQ, etherOldQinQ} {
		on(tag, keepChain)
	}
	on(etherIPv4, bpf.LoadMemShift{}, bpf.TXA{}, bpf.ALUOpConstant{Op: bpf.ALUOpAdd, Val: transportBytes}, bpf.RetA{})
	program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: etherIPv6, SkipTrue: 1}, drop, bpf.LoadAbsolute{Off: 6, Size: 1})
	for _, protocol := range []uint32{ipTCP, ipUDP, ipICMPv6} {
		on(protocol, bpf.RetConstant{Val: 40 + transportBytes})
	}
	return bpf.Assemble(append(program, keepChain))
}
