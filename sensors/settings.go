package sensors

import (
	"time"
)

// Settings say what to measure. The zero value measures this host with the defaults.
type Settings struct {
	// Root is where /proc, /sys and the mount points are found; empty means "/".
	// The paths of Measures are taken as written.
	Root string
	// Ports adds services by name, each giving NAME_in and NAME_out. A built-in name moves that service.
	Ports    map[string]uint16
	Measures []Measure
	// Off holds names or globs of observables to leave out. A sensor with all off does no work.
	Off []string
	// Names is what Host.Names returned in an earlier run. Reconfigure ignores it.
	Names map[string]string
	// Now times rates, and must never step; nil means time.Now, whose differences are monotonic.
	Now func() time.Time
}

// Measure is one of the user's own observables. It has exactly one of Command, File, Log and Process.
type Measure struct {
	Name        string `toml:"name"`
	Description string `toml:"description"`
	// Command is run by /bin/sh and prints a number.
	Command string `toml:"command"`
	// File holds a number.
	File string `toml:"file"`
	// Log is followed for its growth in bytes a second, or with Match its matching lines a second.
	Log string `toml:"log"`
	// Process is the name of a program whose processes are counted.
	Process string `toml:"process"`
	// Match is a regular expression. It selects lines of a Log; with Command or File,
	// its first group, or else the whole match, is the number.
	Match string `toml:"match"`
	Unit  string `toml:"unit"`
	// Timeout is a duration such as "5s".
	Timeout   string   `toml:"timeout"`
	MinChange *float64 `toml:"min_change"`
	// Counter says that the number only rises, and that its rise per second is wanted.
	Counter bool `toml:"counter"`
}
