package cell

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// longestDate bounds the work spent on a cell that is something else.
const longestDate = 80

// scanDate takes a written date apart.
func scanDate(text string) (p dateParts, ok bool) {
	if len(text) > longestDate {
		return p, false
	}
	text = strings.Replace(text, ".m.", "m", 1)
	for ok = true; ok && text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case isDigit(text[0]):
			text, ok = p.number(text)
		case p.hasClock && !p.hasOffset && (r == '+' || r == '-') && len(text) > 1 && isDigit(text[1]):
			text, ok = p.zoneOffset(text)
		case p.hasOffset && (r == '(' || r == '['): // A zone's name, which the offset has made needless.
			return p, true
		case unicode.IsLetter(r):
			rest := strings.TrimLeftFunc(text, unicode.IsLetter)
			text, ok = rest, p.word(text[:len(text)-len(rest)])
		default:
			text, ok = text[size:], strings.ContainsRune(" -/.,:_@\u00a0\u202f", r)
		}
	}
	return p, ok
}

// cutDigits reads the digits with which text starts. Beyond nine, they are counted but not read.
func cutDigits(text string) (value, length int, rest string) {
	for ; length < len(text) && isDigit(text[length]); length++ {
		if length < 9 {
			value = value*10 + int(text[length]-'0')
		}
	}
	return value, length, text[length:]
}

func (p *dateParts) number(text string) (string, bool) {
	value, length, rest := cutDigits(text)
	dateDone := p.count == 3 || p.count == 2 && p.month != 0
	switch {
	case p.hasClock && dateDone:
		return "", false
	case !p.hasClock && length <= 2 && (dateDone || strings.HasPrefix(rest, ":")):
		p.hour = value
		return p.restOfClock(rest)
	case dateDone && length == 6:
		p.hasClock, p.hour, p.minute, p.second = true, value/10000, value/100%100, value%100
		return p.fraction(rest), true
	case p.count == 0 && length == 8:
		p.numbers, p.count = [3]int{value / 10000, value / 100 % 100, value % 100}, 3
		return rest, true
	case dateDone || length > 4 || length == 3:
		return "", false
	}
	if p.count == 0 && rest != "" {
		p.separator = rest[0]
	}
	p.numbers[p.count] = value
	p.count++
	return rest, true
}

// restOfClock reads what follows the hour.
func (p *dateParts) restOfClock(text string) (string, bool) {
	p.hasClock = true
	if text == "" || !strings.ContainsRune(":.-h", rune(text[0])) {
		return text, true
	}
	separator := text[0]
	var length int
	if p.minute, length, text = cutDigits(text[1:]); length == 0 || length > 2 {
		return "", false
	}
	if len(text) < 2 || text[0] != separator {
		return text, true
	}
	p.second, length, text = cutDigits(text[1:])
	return p.fraction(text), length == 1 || length == 2
}

func (p *dateParts) fraction(text string) string {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' || !isDigit(text[1]) {
		return text
	}
	_, length, rest := cutDigits(text[1:])
	p.milli, length, _ = cutDigits(text[1 : 1+min(length, 3)])
	for ; length < 3; length++ {
		p.milli *= 10
	}
	return rest
}

func (p *dateParts) zoneOffset(text string) (string, bool) {
	hours, length, rest := cutDigits(text[1:])
	minutes := 0
	if length == 4 {
		hours, minutes = hours/100, hours%100
	} else if strings.HasPrefix(rest, ":") {
		minutes, _, rest = cutDigits(rest[1:])
	}
	p.hasOffset, p.offset = true, hours*3600+minutes*60
	if text[0] == '-' {
		p.offset = -p.offset
	}
	return rest, hours <= 14 && minutes < 60
}
