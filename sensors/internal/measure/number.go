package measure

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"homeostat/internal/text/plaintext"
)

// maxText is the most that is read of a file or a command's output.
const maxText = 64 << 10

var (
	leadingNumber = regexp.MustCompile(`(?s)^([-+]?[0-9.,]*[0-9]\.?(?:[eE][-+]?[0-9]+)?)(.*)$`)
	trailingSpace = regexp.MustCompile(`(?m)[ \t]+$`)
	// These forms with commas can be read in only one way. "1,234" is neither.
	groupedDigits = regexp.MustCompile(`^[-+]?[1-9][0-9]{0,2}(?:(?:,[0-9]{3}){2,}|(?:,[0-9]{3})+\.[0-9]+)$`)
	decimalComma  = regexp.MustCompile(`^[-+]?(?:[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})|0,[0-9]+)$`)
	// harmlessTail is what may follow a number: a percent or degree sign, a path, or words without digits.
	harmlessTail = regexp.MustCompile(`^(?:\s*(?:%|°C?)|[ \t]+\.?/[^\s0-9][^\n]*|[ \t]+[^0-9\n]+)?$`)
	// scale is a word that would make the number mean another.
	scale = regexp.MustCompile(`(?i)^\s*(?:[kmgtp]i?(?:b|bit|bps)?|[mµun]s(?:ec)?|(?:kilo|mega|giga|tera|milli|micro|nano)\w*|mins?|minutes?|h|hours?|d|days?|thousand|million|billion)\b`)
)

// numberIn finds the number in a file's content or a command's output, however it is encoded.
func numberIn(raw []byte, match *regexp.Regexp) (float64, error) {
	decoded, err := io.ReadAll(plaintext.NewReader(bytes.NewReader(raw)))
	if err != nil {
		return 0, err
	}
	if match == nil {
		return parseNumber(string(decoded))
	}
	groups := match.FindStringSubmatch(string(decoded))
	if groups == nil {
		groups = match.FindStringSubmatch(trailingSpace.ReplaceAllString(string(decoded), ""))
	}
	if groups == nil {
		return 0, fmt.Errorf("nothing in %.40q fits match; correct the expression", decoded)
	}
	return parseNumber(groups[min(1, len(groups)-1)])
}

// parseNumber reads one number as people and programs write it, and refuses what it would have to guess.
func parseNumber(text string) (float64, error) {
	text = strings.ReplaceAll(strings.Trim(strings.TrimSpace(text), "\"'\x00\x1a \n"), "\u2212", "-")
	if text == "" {
		return 0, errors.New("found nothing where a number should be; have it give one, even when that is 0")
	}
	parts := leadingNumber.FindStringSubmatch(text)
	if parts == nil || !harmlessTail.MatchString(parts[2]) || scale.MatchString(parts[2]) {
		return 0, fmt.Errorf("%.40q is not one plain number; give it in base units, or pick it out with match", text)
	}
	digits := parts[1]
	if groupedDigits.MatchString(digits) {
		digits = strings.ReplaceAll(digits, ",", "")
	} else if decimalComma.MatchString(digits) {
		digits = strings.Replace(digits, ",", ".", 1)
	}
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is ambiguous or out of range; write it like 1234.5", text)
	}
	return value, nil
}

// CanMatchNumber reports whether the part of an expression that is read as the number can hold a digit.
func CanMatchNumber(expression string) bool {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return false
	}
	if group := findNode(tree, func(n *syntax.Regexp) bool { return n.Op == syntax.OpCapture }); group != nil {
		tree = group
	}
	return findNode(tree, takesDigit) != nil
}

func takesDigit(n *syntax.Regexp) bool {
	switch n.Op {
	case syntax.OpLiteral:
		return slices.ContainsFunc(n.Rune, unicode.IsDigit)
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(n.Rune, 2) {
			if bounds[0] <= '9' && bounds[1] >= '0' {
				return true
			}
		}
	}
	return n.Op == syntax.OpAnyChar || n.Op == syntax.OpAnyCharNotNL
}

// findNode returns the first node that fits, from the left, or nil.
func findNode(n *syntax.Regexp, fits func(*syntax.Regexp) bool) *syntax.Regexp {
	if fits(n) {
		return n
	}
	for _, sub := range n.Sub {
		if found := findNode(sub, fits); found != nil {
			return found
		}
	}
	return nil
}
