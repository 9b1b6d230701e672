package conflict

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/analysis/logic"
)

const lastYear = 9999

// calendar gives the time classes their meaning. It does not tie weekdays to dates, or GMT to local time.
func calendar() map[string]*logic.Formula {
	classes := map[string]*logic.Formula{}
	weekday, month, day := logic.NewVariable(0, 6), logic.NewVariable(1, 12), logic.NewVariable(1, 31)
	hour, gmt, minute := logic.NewVariable(0, 23), logic.NewVariable(0, 23), logic.NewVariable(0, 59)
	for d := range 7 {
		classes[time.Weekday(d).String()] = weekday.Is(d)
	}
	for m := 1; m <= 12; m++ {
		classes[time.Month(m).String()] = month.Is(m)
	}
	for d := 1; d <= 31; d++ {
		var tooShort []*logic.Formula
		for m := time.January; m <= time.December; m++ {
			if time.Date(2000, m, d, 0, 0, 0, 0, time.UTC).Month() != m { // That was a leap year.
				tooShort = append(tooShort, month.Is(int(m)))
			}
		}
		classes[fmt.Sprintf("Day%d", d)] = logic.And(day.Is(d), logic.Not(logic.Or(tooShort...)))
	}
	for m := range 60 {
		classes[fmt.Sprintf("Min%02d", m)] = minute.Is(m)
		if m%5 == 0 {
			classes[fmt.Sprintf("Min%02d_%02d", m, (m+5)%60)] = minute.Between(m, m+4)
		}
		if m%15 == 0 {
			classes[fmt.Sprintf("Q%d", m/15+1)] = minute.Between(m, m+14)
		}
	}
	for h := range 24 {
		classes[fmt.Sprintf("Hr%02d", h)], classes[fmt.Sprintf("GMT_Hr%d", h)] = hour.Is(h), gmt.Is(h)
		for q := range 4 {
			classes[fmt.Sprintf("Hr%02d_Q%d", h, q+1)] = logic.And(hour.Is(h), minute.Between(q*15, q*15+14))
		}
	}
	return classes
}

// yearOf reads a class such as Yr2008.
func yearOf(class string) (int, bool) {
	digits, ok := strings.CutPrefix(class, "Yr")
	year, err := strconv.Atoi(digits)
	return year, ok && err == nil && len(digits) == 4
}
