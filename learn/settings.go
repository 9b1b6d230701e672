package learn

import "time"

// DefaultMemory is how long it takes, by default, for a week's weight to halve.
const DefaultMemory = 14 * 24 * time.Hour

// Settings are the few choices that a user has. The zero value gives the defaults.
type Settings struct {
	// Sensitivity multiplies every score: 2 calls anomalous what is half as strange. Default 1.
	Sensitivity float64
	// Memory is the half-life of the weekly averages. Default DefaultMemory.
	Memory time.Duration
	// MinChange is the smallest departure from the expected value that may pass dev1.
	MinChange float64
	// Direction, if High or Low, is the only direction that may be anomalous.
	Direction Direction
	// Zone is where the week is counted. Default UTC.
	Zone *time.Location
	// Holidays are judged and learned as Sundays.
	Holidays []Date
}

// Date is a day of the calendar in the model's zone.
type Date struct {
	Year  int
	Month time.Month
	Day   int
}

func (s Settings) withDefaults() Settings {
	if !(s.Sensitivity > 0) {
		s.Sensitivity = 1
	}
	if s.Memory <= 0 {
		s.Memory = DefaultMemory
	}
	if s.Zone == nil {
		s.Zone = time.UTC
	}
	return s
}
