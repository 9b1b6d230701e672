package cell

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Moment is a cell's time in milliseconds, with the day first and with the month first. They differ
// only for the like of 01/02/2024.
type Moment struct {
	Milli, Other int64
	// Wall says that the cell names no zone: it counts from 1970 on a local clock.
	Wall  bool
	Shows Reading
}

// Instant is a time in Unix milliseconds.
func Instant(milli int64) Moment { return Moment{Milli: milli, Other: milli} }

// Times reads the times of one file.
type Times struct {
	// Zone explains abbreviations such as IST, which mean different things in different places.
	Zone *time.Location
	// Order is "dmy", "mdy", "ymd", or empty when the user has not said.
	Order string
	// Serial says that small numbers are a spreadsheet's days since 1900, and not seconds.
	Serial bool
	// Dated says that the file's times are real ones, among which a small number is damage.
	Dated bool
}

const (
	dayMilli = 86_400_000
	// lastMilli is the start of 2200. Later times are mistakes, and overflow a count of nanoseconds.
	lastMilli = 7_258_118_400_000
	// serial1970 is how a spreadsheet counts the first day of 1970.
	serial1970 = 25569
)

// SmallestEpoch is the least number that looks like seconds since 1970. It falls in 1973.
const SmallestEpoch = 1e8

// Parse reads a date with or without a time of day, or a count since 1970 in seconds or any thousandth of them.
func (t Times) Parse(text string) (Moment, bool) {
	m, ok := t.parseCount(text)
	if !ok {
		m, ok = t.parseDate(text)
	}
	return m, ok && min(m.Milli, m.Other) >= 0 && max(m.Milli, m.Other) < lastMilli
}

// IsSerial reports whether a number is a spreadsheet's date between 1990 and 2100.
func IsSerial(value float64) bool { return 32874 <= value && value < 73051 }

func (t Times) parseCount(text string) (Moment, bool) {
	if strings.Contains(text, ":") {
		return Moment{}, false
	}
	if m, ok := parseCompact(text); ok {
		return m, true
	}
	if text == "" || !isDigit(text[len(text)-1]) {
		return Moment{}, false
	}
	n, ok := ParseNumber(text)
	switch count := n.Value; {
	case !ok || count < 0 || count > 1e19:
		return Moment{}, false
	case t.Serial:
		// Ten decimals of a day are not exact to the millisecond.
		milli := 1000 * int64(math.Round((count-serial1970)*dayMilli/1000))
		return Moment{Milli: milli, Other: milli, Wall: true}, IsSerial(count)
	case count >= 1e17:
		return Instant(int64(math.Round(count / 1e6))), true
	case count >= 1e14:
		return Instant(int64(math.Round(count / 1e3))), true
	case count >= 1e11:
		return Instant(int64(math.Round(count))), true
	default:
		return Instant(int64(math.Round(count * 1e3))), count >= SmallestEpoch || !t.Dated
	}
}

// parseCompact reads 20240301, 202403011000 and 20240301100000. As counts they would lie before 1977 or after 2600.
func parseCompact(text string) (Moment, bool) {
	const layout = "20060102150405"
	if n := len(text); n != 8 && n != 12 && n != 14 {
		return Moment{}, false
	}
	if year, err := strconv.Atoi(text[:4]); err != nil || year < 1990 || year > 2099 {
		return Moment{}, false
	}
	t, err := time.Parse(layout[:len(text)], text)
	return Moment{Milli: t.UnixMilli(), Other: t.UnixMilli(), Wall: true}, err == nil
}

// zoneHours holds the abbreviations that mean the same wherever they are in common use.
var zoneHours = map[string]int{
	"z": 0, "utc": 0, "gmt": 0, "ut": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3,
	"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "jst": 9, "kst": 9, "aest": 10, "aedt": 11,
}

// zoneOffset gives the seconds east of Greenwich that an abbreviation stands for.
func (t Times) zoneOffset(word string, year int) (int, bool) {
	if word == "Z" || word == "UTC" {
		return 0, true
	}
	for _, month := range []time.Month{time.January, time.July} {
		if name, offset := time.Date(year, month, 1, 0, 0, 0, 0, t.Zone).Zone(); strings.EqualFold(name, word) {
			return offset, true
		}
	}
	hours, known := zoneHours[strings.ToLower(word)]
	return hours * 3600, known
}
