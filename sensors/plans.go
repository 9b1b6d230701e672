package sensors

import (
	"time"

	"homeostat/sensors/internal/probe"
	"homeostat/sensors/internal/procs"
)

const maxTimeout = 10 * time.Minute

// Validate reports every problem with the settings.
func (s Settings) Validate() error {
	_, err := s.plans(nil, nil)
	return err
}

func (s Settings) plans(processes *procs.Table, _ *probe.Names) ([]plan, error) {
	return []plan{{name: "processes", timeout: builtinTimeout, sensor: procs.New(processes)}}, nil
}
