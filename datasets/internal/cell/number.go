// Package cell reads one number or time, however it is spelled. What can be read in two ways is
// returned in both, for the whole file to settle.
package cell

import (
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

// Reading tells apart the two ways to read a cell: a decimal point or comma, the day or the month first.
type Reading uint8

// The readings. The zero value says that a cell does not show which one its file uses.
const (
	Point      Reading = 1
	Comma      Reading = 2
	DayFirst   Reading = 1
	MonthFirst Reading = 2
)

// Number is a cell's value with a decimal point, and with a decimal comma. They differ only for the like of 1,234.
type Number struct {
	Value, Other float64
	Shows        Reading
	// Scaled says that a unit has changed the number.
	Scaled bool
}

// Exact is a number that can be read in only one way.
func Exact(value float64) Number { return Number{Value: value, Other: value} }

// Missing reports whether a cell is one of the ways to say that there is no reading.
func Missing(text string) bool {
	switch strings.ToLower(strings.TrimLeft(text, "+-")) {
	case "", "nan", "null", "nil", "none", "na", "n/a", "n.a.", "u", "unkn", "undefined", "no data", `\n`, "<na>",
		"inf", "infinity", "∞", "–", "—", "?", ".",
		"#n/a", "#nv", "#n/d", "#n/b", "#н/д":
		return true
	}
	// A spreadsheet's other errors are in its user's language: #VALUE!, #WERT!, #¿NOMBRE?
	return strings.HasPrefix(text, "#") && (strings.HasSuffix(text, "!") || strings.HasSuffix(text, "?"))
}

// ParseNumber reads a finite number, with any grouping of digits. A known unit is turned into its base unit.
func ParseNumber(text string) (Number, bool) {
	if n, ok := parsePlain(text); ok {
		return n, true
	}
	text, sign := cutSign(typography.Replace(width.Narrow.String(text)))
	end := strings.LastIndexAny(text, digits) + 1
	scale, known := unitScale(strings.TrimSpace(text[end:]))
	if !known {
		return Number{}, false
	}
	text = strings.TrimSpace(text[:end])
	var n Number
	point, okPoint := parseGrouped(text, ".", ",")
	comma, okComma := parseGrouped(text, ",", ".")
	switch {
	case okPoint && okComma:
		n = Number{Value: point, Other: comma}
	case okPoint:
		n = Number{Value: point, Other: point, Shows: Point}
	case okComma:
		n = Number{Value: comma, Other: comma, Shows: Comma}
	default:
		return n, false
	}
	n.Value, n.Other, n.Scaled = sign*scale*n.Value, sign*scale*n.Other, scale != 1
	return n, !math.IsInf(n.Value, 0) && !math.IsInf(n.Other, 0)
}

const digits = "0123456789"

var typography = strings.NewReplacer("−", "-", "–", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", " ", "'", " ",
	"$", "", "€", "", "£", "")

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// parsePlain is the quick way for a number as programs write it.
func parsePlain(text string) (Number, bool) {
	point, exponent := -1, false
	for i := range len(text) {
		switch b := text[i]; {
		case isDigit(b), b == '-', b == '+':
		case b == '.':
			point = i
		case b == 'e', b == 'E':
			exponent = true
		default:
			return Number{}, false
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return Number{}, false
	}
	n := Exact(value)
	if point < 0 {
		return n, true
	}
	if whole := strings.TrimLeft(text[:point], "+-"); !exponent && len(text)-point == 4 && leadingGroup(whole) {
		n.Other = math.Round(value * 1000)
	} else {
		n.Shows = Point
	}
	return n, true
}

func leadingGroup(text string) bool { return text != "" && len(text) <= 3 && text[0] != '0' }

// cutSign takes off a minus in front, behind, or in the form of an accountant's brackets.
func cutSign(text string) (string, float64) {
	text = strings.TrimSpace(text)
	switch {
	case strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")"):
		return text[1 : len(text)-1], -1
	case strings.HasPrefix(text, "-"):
		return text[1:], -1
	case strings.HasSuffix(text, "-"):
		return text[:len(text)-1], -1
	}
	return strings.TrimPrefix(text, "+"), 1
}

// parseGrouped reads an unsigned number with the given decimal mark, whose digits may be grouped by the other or by spaces.
func parseGrouped(text, mark, grouping string) (float64, bool) {
	whole, fraction, hasMark := strings.Cut(text, mark)
	if strings.Contains(whole, " ") {
		grouping = " "
	}
	if groups := strings.Split(whole, grouping); len(groups) > 1 {
		for i, group := range groups[1:] {
			lakh := grouping == "," && len(group) == 2 && i < len(groups)-2 // As in India's 12,34,567.
			if len(group) != 3 && !lakh {
				return 0, false
			}
		}
		if !leadingGroup(groups[0]) {
			return 0, false
		}
		whole = strings.Join(groups, "")
	}
	if hasMark {
		whole += "." + fraction
	}
	n, ok := parsePlain(whole)
	return n.Value, ok && whole[0] != '-' && whole[0] != '+' && (hasMark || !strings.Contains(whole, "."))
}
