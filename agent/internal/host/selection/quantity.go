package selection

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Moment is a point in time that may depend on the present.
type Moment func(now time.Time) time.Time

// ParseMoment reads now, inf, date(year,month,day,hour,minute,second) in local time, and
// tminus(years,months,days,hours,minutes,seconds) for that long ago.
func ParseMoment(text string) (Moment, bool) {
	name, arguments, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(text, " ", "")), "(")
	if name == "now" && arguments == "" {
		return func(now time.Time) time.Time { return now }, true
	}
	if name == "inf" && arguments == "" {
		return func(time.Time) time.Time { return time.Unix(math.MaxInt64/2, 0) }, true
	}
	arguments, closed := strings.CutSuffix(arguments, ")")
	var n []int
	for field := range strings.SplitSeq(arguments, ",") {
		number, err := strconv.ParseUint(field, 10, 20)
		if err != nil {
			return nil, false
		}
		n = append(n, int(number))
	}
	if !closed || len(n) != 6 {
		return nil, false
	}
	if name == "tminus" {
		span := time.Duration(n[3])*time.Hour + time.Duration(n[4])*time.Minute + time.Duration(n[5])*time.Second
		return func(now time.Time) time.Time { return now.AddDate(-n[0], -n[1], -n[2]).Add(-span) }, true
	}
	in := func(zone *time.Location) time.Time {
		return time.Date(n[0], time.Month(n[1]), n[2], n[3], n[4], n[5], 0, zone)
	}
	t := in(time.UTC)
	exists := [...]int{int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()} == [5]int(n[1:])
	return func(now time.Time) time.Time { return in(now.Location()) }, name == "date" && exists
}

// ParseSize reads inf, or a number of bytes with k, m, g or t for powers of 1024. A bare number counts in units of bare bytes.
func ParseSize(text string, bare int64) (int64, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "inf" {
		return math.MaxInt64, true
	}
	suffix := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(suffix)], 64)
	unit := float64(bare)
	if suffix = strings.TrimSpace(suffix); suffix != "" {
		power := strings.IndexByte("bkmgt", suffix[0])
		switch suffix[1:] {
		case "", "b", "ib", "yte", "ytes", "bytes", "ilobytes", "egabytes", "igabytes":
		default:
			return 0, false
		}
		if power < 0 {
			return 0, false
		}
		unit = math.Pow(1024, float64(power))
	}
	return int64(number * unit), err == nil && number*unit < math.MaxInt64
}
