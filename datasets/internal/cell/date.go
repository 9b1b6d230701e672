package cell

import (
	"strings"
	"time"
)

func (t Times) parseDate(text string) (Moment, bool) {
	p, ok := scanDate(text)
	if !ok || p.count < 3 && (p.month == 0 || p.count < 2) {
		return Moment{}, false
	}
	m, ok := t.calendarDay(&p)
	clock, okClock := p.clockMilli()
	if !ok || !okClock {
		return m, false
	}
	if p.zone != "" && !p.hasOffset {
		if p.offset, p.hasOffset = t.zoneOffset(p.zone, time.UnixMilli(m.Milli).UTC().Year()); !p.hasOffset {
			return m, false
		}
	}
	clock -= int64(p.offset) * 1000
	m.Milli, m.Other, m.Wall = m.Milli+clock, m.Other+clock, !p.hasOffset
	return m, true
}

// calendarDay gives the midnight that the date's numbers stand for.
func (t Times) calendarDay(p *dateParts) (Moment, bool) {
	a, b, c := p.numbers[0], p.numbers[1], p.numbers[2]
	switch {
	case p.month != 0 && p.count > 2:
		return Moment{}, false
	case p.month != 0 && a > 31:
		return midnight(a, p.month, b)
	case p.month != 0:
		return midnight(b, p.month, a)
	case a > 99 || t.Order == "ymd" && c <= 99:
		return midnight(a, b, c)
	case t.Order == "mdy":
		return midnight(c, a, b)
	case t.Order == "dmy", p.separator == '.':
		return midnight(c, b, a)
	case c <= 99 && p.separator == '-':
		return Moment{}, false // 24-03-01 has three readings, and no later row rules out two.
	}
	dayFirst, okDay := midnight(c, b, a)
	monthFirst, okMonth := midnight(c, a, b)
	switch {
	case okDay && okMonth:
		dayFirst.Other = monthFirst.Milli
	case okDay:
		dayFirst.Shows = DayFirst
	default:
		monthFirst.Shows = MonthFirst
		return monthFirst, okMonth
	}
	return dayFirst, true
}

func midnight(year, month, day int) (Moment, bool) {
	switch {
	case year < 70:
		year += 2000
	case year < 100:
		year += 1900
	}
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return Instant(t.UnixMilli()), 1 <= month && month <= 12 && day <= 31 && t.Day() == day
}

// IsClock reports whether text is a time of day alone.
func IsClock(text string) bool {
	p, ok := scanDate(text)
	return ok && p.hasClock && p.count == 0 && p.month == 0
}

// dateParts are the pieces of a written date, before their order is known.
type dateParts struct {
	numbers      [3]int
	count, month int
	separator    byte // What follows the first number.

	hasClock                    bool
	hour, minute, second, milli int
	half                        string // "am", "pm" or empty.

	hasOffset bool
	offset    int // Seconds east.
	zone      string
}

func (p *dateParts) clockMilli() (int64, bool) {
	hour := p.hour
	if p.half != "" {
		if hour %= 12; p.half == "pm" {
			hour += 12
		}
	}
	valid := (p.hour < 24 || p.hour == 24 && p.minute+p.second == 0) && p.minute < 60 && p.second <= 60 && (p.half == "" || p.hour <= 12)
	return int64(((hour*60+p.minute)*60+p.second)*1000 + p.milli), valid
}

// word takes in a month, a half of the day or a zone, and passes over weekdays and fillers.
func (p *dateParts) word(word string) bool {
	if word == "T" {
		return true
	}
	if word == "Z" {
		p.zone = word
		return true
	}
	switch lower := strings.ToLower(word); {
	case lower == "am" || lower == "pm":
		p.half = lower
	case months[lower] != 0 && p.month == 0:
		p.month = months[lower]
	case fillers[lower] != 0:
	case p.hasClock && p.zone == "":
		p.zone = word
	default:
		return false
	}
	return true
}

var months = numberWords(
	"jan january januar janv janvier ene enero", "feb february februar févr février febrero",
	"mar march mär märz mrz mars marzo", "apr april avr avril abr abril", "may mai mayo",
	"jun june juni juin junio", "jul july juli juil juillet julio", "aug august août ago agosto",
	"sep sept september septembre septiembre", "oct october okt oktober octobre octubre",
	"nov november novembre noviembre", "dec december dez dezember déc décembre dic diciembre")

var fillers = numberWords("mon tue tues wed thu thur thurs fri sat sun monday tuesday wednesday thursday friday saturday sunday " +
	"t at of de um uhr st nd rd th 年 月 日")

// numberWords gives each word the number of its list, from one.
func numberWords(lists ...string) map[string]int {
	words := map[string]int{}
	for i, list := range lists {
		for word := range strings.FieldsSeq(list) {
			words[word] = i + 1
		}
	}
	return words
}
