//go:build !linux

package procs

import "homeostat/sensors/internal/sensing"

// NewHeaviest returns nil: only Linux says cheaply which processes have run.
func NewHeaviest(*Table) sensing.Sensor { return nil }
