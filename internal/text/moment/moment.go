// Package moment reads a point in time as people type it on a command line.
package moment

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/units"
)

// Examples shows the forms that Parse reads, for help texts.
const Examples = "2026-03-02 14:00, 14:00, yesterday 14:00, monday, 2h (ago), +30m or now"

var (
	dated      = regexp.MustCompile(`^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:(?:t| )(.+))?$`)
	timeOfDay  = regexp.MustCompile(`^(\d\d?)(?::(\d\d)(?::(\d\d)(\.\d{1,9})?)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$`)
	epoch      = regexp.MustCompile(`^(@\d{1,11}|\d{9,11})$`)
	epochMilli = regexp.MustCompile(`^\d{13}$`)
	unitWords  = regexp.MustCompile(`(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?|(d)ays?|(w)eeks?`)
)

// Parse reads text as a time. Those without a zone are in now's. A day alone means its start,
// a time of day alone is today's, a weekday is the latest such day, and a duration is that long ago.
func Parse(text string, now time.Time) (time.Time, error) {
	words := strings.Join(strings.Fields(strings.ToLower(text)), " ")
	for _, parse := range []func(string, time.Time) (time.Time, bool){parseCalendar, parseEpoch, parseRelative} {
		if t, ok := parse(words, now); ok {
			return t.Round(0).In(now.Location()), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write it like %s", text, Examples)
}

func parseEpoch(text string, _ time.Time) (time.Time, bool) {
	number, _ := strconv.ParseInt(strings.TrimPrefix(text, "@"), 10, 64)
	if epochMilli.MatchString(text) {
		return time.UnixMilli(number), true
	}
	return time.Unix(number, 0), epoch.MatchString(text)
}

func parseRelative(text string, now time.Time) (time.Time, bool) {
	if text == "now" {
		return now, true
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "now"))
	amount, ahead := strings.CutPrefix(text, "+")
	if !ahead {
		amount, ahead = strings.CutPrefix(text, "in ")
	}
	if !ahead {
		amount = strings.TrimSuffix(strings.TrimPrefix(text, "-"), "ago")
	}
	d, err := units.ParseDuration(unitWords.ReplaceAllString(amount, "$1$2$3$4$5"))
	if !ahead {
		d = -d
	}
	return now.Add(d), err == nil
}

func parseCalendar(text string, now time.Time) (time.Time, bool) {
	if m := dated.FindStringSubmatch(text); m != nil {
		day := time.Date(whole(m[1]), time.Month(whole(m[2])), whole(m[3]), 12, 0, 0, 0, now.Location())
		t, ok := onDay(day, m[4])
		return t, ok && day.Day() == whole(m[3]) && int(day.Month()) == whole(m[2])
	}
	first, rest, _ := strings.Cut(text, " ")
	if dated.MatchString(rest) { // As reports print it, after its weekday.
		t, ok := parseCalendar(rest, now)
		return t, ok && isWeekday(first, t)
	}
	if offset, ok := daysFrom(now, first); ok {
		return onDay(now.AddDate(0, 0, offset), rest)
	}
	t, ok := onDay(now, text)
	return t, ok && text != ""
}

func daysFrom(now time.Time, word string) (int, bool) {
	for back := range 7 {
		if isWeekday(word, now.AddDate(0, 0, -back)) {
			return -back, true
		}
	}
	offset, ok := map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}[word]
	return offset, ok
}

func isWeekday(word string, day time.Time) bool {
	name := strings.ToLower(day.Weekday().String())
	return word == name || word == name[:3]
}

func onDay(day time.Time, clock string) (time.Time, bool) {
	if clock == "" {
		clock = "0:00"
	}
	m := timeOfDay.FindStringSubmatch(clock)
	if m == nil || m[2] == "" && m[5] == "" {
		return time.Time{}, false
	}
	hour, minute, second := whole(m[1]), whole(m[2]), whole(m[3])
	valid := minute < 60 && second < 60 && (hour < 24 || hour == 24 && minute+second == 0)
	if m[5] != "" {
		valid = valid && hour >= 1 && hour <= 12
		hour = hour%12 + map[string]int{"pm": 12}[m[5]]
	}
	nanos := whole((strings.TrimPrefix(m[4], ".") + "000000000")[:9])
	return time.Date(day.Year(), day.Month(), day.Day(), hour, minute, second, nanos, zoneOf(m[6], day.Location())), valid
}

func zoneOf(text string, otherwise *time.Location) *time.Location {
	if text == "" {
		return otherwise
	}
	if text[0] != '+' && text[0] != '-' {
		return time.UTC
	}
	seconds := whole(text[1:3])*3600 + whole(strings.TrimPrefix(text[3:], ":"))*60
	return time.FixedZone("", whole(text[:1]+"1")*seconds)
}

// whole reads digits that a pattern has matched. A part that was left out is zero.
func whole(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// Flag is a command-line flag that takes a time. It is zero until set.
type Flag struct {
	time.Time
}

// Set implements pflag.Value.
func (f *Flag) Set(text string) (err error) {
	f.Time, err = Parse(text, time.Now())
	return err
}

// String implements pflag.Value.
func (f *Flag) String() string {
	if f.IsZero() {
		return ""
	}
	return f.Format(time.RFC3339)
}

// Type implements pflag.Value.
func (*Flag) Type() string { return "time" }
