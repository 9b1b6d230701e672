//go:build !linux

package procs

import "homeostat/sensors/internal/probe"

// NewHeaviest returns nil: only Linux says cheaply which processes have run.
func NewHeaviest(*Table) probe.Sensor { return nil }
