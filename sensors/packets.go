package sensors

import (
	"fmt"
	"path"
)

// Packets are the settings of packet capture. The zero value captures on every interface but
// loopback, if the process has CAP_NET_RAW.
type Packets struct {
	Off      bool `toml:"off"`
	Loopback bool `toml:"loopback"`
	// Interfaces holds names or globs of the interfaces to count on; empty means all.
	Interfaces []string `toml:"interfaces"`
	// CPUPercent is the share of one core beyond which packets are sampled; 0 means 5.
	CPUPercent float64 `toml:"cpu_percent"`
}

func (p Packets) problems() (problems []error) {
	if !(p.CPUPercent >= 0 && p.CPUPercent <= 100) {
		problems = append(problems, fmt.Errorf("packets: cpu_percent is %v; give a share of one core, above 0 and up to 100", p.CPUPercent))
	}
	for _, pattern := range p.Interfaces {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			problems = append(problems, fmt.Errorf(`packets: interface %.70q is not a name or a glob; write it like "eth0" or "en*"`, pattern))
		}
	}
	return problems
}
