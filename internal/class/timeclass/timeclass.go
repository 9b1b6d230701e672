// Package timeclass names moments as cfengine 2 does: Monday, Hr09, Min05_10 and so on.
package timeclass

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/text/suggest"
)

// At returns the classes of a moment, in t's own time zone.
func At(t time.Time) []string {
	hour, minute := t.Hour(), t.Minute()
	slot, quarter := minute/5*5, minute/15+1
	return []string{
		t.Weekday().String(),
		fmt.Sprintf("Hr%02d", hour),
		fmt.Sprintf("Min%02d", minute),
		fmt.Sprintf("Min%02d_%02d", slot, (slot+5)%60),
		fmt.Sprintf("Q%d", quarter),
		fmt.Sprintf("Hr%02d_Q%d", hour, quarter),
		fmt.Sprintf("Day%d", t.Day()),
		t.Month().String(),
		fmt.Sprintf("Yr%d", t.Year()),
		fmt.Sprintf("GMT_Hr%d", t.UTC().Hour()),
	}
}

// numbered matches whatever is shaped like a time class with a number, right or wrong.
var numbered = regexp.MustCompile(`(?i)^(gmt_hr|hr|hour|min|day|yr|year|q)_?(\d+)(?:_q?(\d+))?$`)

// Valid reports whether name is set at some moment.
func Valid(name string) bool {
	meant, ok := Meant(name)
	return ok && meant == name
}

// Meant returns the time class that name is, or is an attempt at: Hr06 for Hr6, Monday for monday.
// It reports false for a name that does not look like a time class.
func Meant(name string) (string, bool) {
	if match := numbered.FindStringSubmatch(name); match != nil {
		return meantNumbered(strings.ToLower(match[1]), match[2], match[3]), true
	}
	words := calendarWords()
	if slices.Contains(words, name) {
		return name, true
	}
	// Host names are in lower case as a rule, so a capital makes a slip more likely.
	capital := name != strings.ToLower(name)
	for _, word := range words {
		if capital && len(name) >= 3 && strings.HasPrefix(word, name) {
			return word, true
		}
	}
	nearest := suggest.Nearest(name, words)
	edits := suggest.Distance(name, nearest)
	if edits == 0 || edits == 1 && len(name) >= 6 || edits <= 2 && capital && len(name) >= 5 {
		return nearest, true
	}
	return "", false
}

func meantNumbered(kind, first, second string) string {
	switch kind {
	case "gmt_hr":
		return fmt.Sprintf("GMT_Hr%d", within(first, 0, 23))
	case "hr", "hour":
		if second != "" {
			return fmt.Sprintf("Hr%02d_Q%d", within(first, 0, 23), within(second, 1, 4))
		}
		return fmt.Sprintf("Hr%02d", within(first, 0, 23))
	case "min":
		if slot := within(first, 0, 59) / 5 * 5; second != "" {
			return fmt.Sprintf("Min%02d_%02d", slot, (slot+5)%60)
		}
		return fmt.Sprintf("Min%02d", within(first, 0, 59))
	case "day":
		return fmt.Sprintf("Day%d", within(first, 1, 31))
	case "q":
		return fmt.Sprintf("Q%d", within(first, 1, 4))
	default:
		if len(first) == 2 {
			first = "20" + first
		}
		return fmt.Sprintf("Yr%d", within(first, 1970, 9999))
	}
}

func within(digits string, least, most int) int {
	n, err := strconv.Atoi(digits)
	if err != nil {
		return most
	}
	return max(least, min(n, most))
}

func calendarWords() []string {
	var words []string
	for day := time.Sunday; day <= time.Saturday; day++ {
		words = append(words, day.String())
	}
	for month := time.January; month <= time.December; month++ {
		words = append(words, month.String())
	}
	return words
}
