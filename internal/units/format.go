package units

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Format writes a value for people, to about three figures: "1.5 GiB", "12.3%", "2h 5m".
// Whole numbers of things stay exact up to a million.
func Format(value float64, unit Unit) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return "?"
	}
	if math.Abs(value) < negligible(unit) {
		value = 0
	}
	switch unit {
	case Number, Count:
		return number(value)
	case Percent:
		return figures(math.Round(value*100)/100) + "%"
	case Bytes:
		return byteSize(value)
	case BytesPerSecond:
		return byteSize(value) + "/s"
	case PerSecond:
		return number(value) + "/s"
	case Seconds:
		return seconds(value)
	case Celsius:
		return figures(value) + " °C"
	default:
		return number(value) + " " + string(unit)
	}
}

// negligible is the size under which a value is the remainder of an average that has decayed, and reads as 0.
func negligible(unit Unit) float64 {
	if unit == Number || unit == Seconds {
		return 1e-9
	}
	return 1e-4
}

// FormatDuration writes a duration in its two largest units, such as "3d 4h".
func FormatDuration(d time.Duration) string { return seconds(d.Seconds()) }

func figures(value float64) string {
	size := math.Abs(value)
	switch {
	case size == 0:
		return "0"
	case size < 1e-4 || size >= 1e6:
		return strconv.FormatFloat(value, 'g', 3, 64)
	case size >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	decimals := 2 - int(math.Floor(math.Log10(size)))
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', decimals, 64), "0"), ".")
}

func scaled(value, step float64, suffixes ...string) string {
	for len(suffixes) > 1 && math.Round(math.Abs(value)) >= step {
		value, suffixes = value/step, suffixes[1:]
	}
	return figures(value) + suffixes[0]
}

func number(value float64) string {
	if math.Abs(value) < 1e6 {
		return figures(value)
	}
	return scaled(value/1e6, 1000, "M", "G", "T", "P")
}

func byteSize(value float64) string {
	if math.Abs(value) < 1024 {
		value = math.Round(value)
	}
	return scaled(value, 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB")
}

func seconds(value float64) string {
	const minute, hour, day = 60, 3600, 86400
	whole := math.Round(value)
	switch {
	case value < 0:
		return "-" + seconds(-value)
	case value > 0 && value < 1:
		return figures(value*1000) + "ms"
	case whole < minute:
		return figures(value) + "s"
	case whole < hour:
		return twoUnits(whole, minute, "m", 1, "s")
	case whole < day:
		return twoUnits(whole, hour, "h", minute, "m")
	default:
		return twoUnits(whole, day, "d", hour, "h")
	}
}

func twoUnits(value, large float64, largeName string, small float64, smallName string) string {
	text := figures(math.Floor(value/large)) + largeName
	if rest := math.Floor(math.Mod(value, large) / small); rest > 0 {
		text += " " + figures(rest) + smallName
	}
	return text
}
