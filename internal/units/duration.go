package units

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
)

// ParseDuration reads a duration such as "100ms", "1.5h" or "2w3d". Beside Go's units it takes
// d (24 hours) and w (7 days), and spaces between parts. It refuses negative durations.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	var total time.Duration
	for {
		amount, afterAmount := span(rest, func(r rune) bool { return r == '.' || unicode.IsDigit(r) })
		unit, afterUnit := span(afterAmount, unicode.IsLetter)
		factor := int64(1)
		switch unit {
		case "d":
			unit, factor = "h", 24
		case "w":
			unit, factor = "h", 7*24
		}
		part, err := time.ParseDuration(amount + unit)
		if err != nil {
			return 0, fmt.Errorf("%q is not a duration; write a number and a unit (ms, s, m, h, d or w), such as 90s or 2h", text)
		}
		if int64(part) > int64(math.MaxInt64-total)/factor {
			return 0, fmt.Errorf("%q is too long; the limit is 292 years", text)
		}
		total += time.Duration(int64(part) * factor)
		if rest = afterUnit; rest == "" {
			return total, nil
		}
	}
}

// span splits off the leading runes that belong, and drops the spaces after them.
func span(text string, belongs func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, belongs)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

// Duration is a time.Duration that settings files and command-line flags read with ParseDuration.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	if err == nil {
		*d = Duration(parsed)
	}
	return err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error { return d.Set(string(text)) }

// String implements pflag.Value.
func (d *Duration) String() string {
	if *d == 0 {
		return "0" // Help leaves out a default that reads so.
	}
	if short, err := ParseDuration(FormatDuration(time.Duration(*d))); err == nil && short == time.Duration(*d) {
		return strings.ReplaceAll(FormatDuration(short), " ", "")
	}
	return time.Duration(*d).String()
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }
