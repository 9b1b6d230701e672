package parse

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"homeostat/internal/text/plaintext"
	"homeostat/internal/text/suggest"
)

// Diagnostic is one mistake. Its texts may hold anything that the policy holds.
type Diagnostic struct {
	Pos             Pos
	Problem, Remedy string
	// Excerpt is the line, shortened if long and safe for a terminal.
	Excerpt string
	// Caret counts the characters of Excerpt before the mistake.
	Caret int
}

// fail records a mistake at a byte offset. One place gets only its first, since the rest follow from it.
func (s *scanner) fail(offset int, problem, remedy string) {
	pos := s.pos(offset)
	if s.gaveUp || s.failedAt(pos) {
		return
	}
	if len(s.diagnostics) == MaxErrors {
		problem, remedy = fmt.Sprintf("stopped at the limit of %d errors", MaxErrors), "mend those above, and check again"
		s.gaveUp = true
	}
	before, after := around(s.text[s.lineStarts[pos.Line-1]:offset], s.text[offset:s.lineEnd(offset)])
	s.diagnostics = append(s.diagnostics, Diagnostic{pos, problem, remedy, before + after, utf8.RuneCountInString(before)})
}

// around makes the two sides of a mistake fit to show.
func around(before, after string) (string, string) {
	const (
		reach = 100
		// enough bytes hold more than reach characters, even if cut in the middle of one.
		enough = (reach + 2) * utf8.UTFMax
	)
	before = visible(before[max(0, len(before)-enough):])
	if shown := []rune(before); len(shown) > reach {
		before = "..." + string(shown[len(shown)-reach:])
	}
	after = strings.TrimRight(visible(after[:min(len(after), enough)]), " ")
	if shown := []rune(after); len(shown) > reach {
		after = string(shown[:reach]) + "..."
	}
	return before, after
}

func (s *scanner) failedAt(pos Pos) bool {
	return slices.ContainsFunc(s.diagnostics, func(d Diagnostic) bool { return d.Pos == pos })
}

// failNesting ends the parse, because every enclosing level would otherwise be reported as unclosed.
func (s *scanner) failNesting(offset int) {
	s.fail(offset, fmt.Sprintf("nested deeper than the limit of %d", MaxDepth), "split this into simpler parts")
	s.gaveUp = true
}

func visible(text string) string { return plaintext.Safe(strings.ReplaceAll(text, "\t", "    ")) }

// quote shows a piece of the policy in a message.
func quote(text string) string {
	const longest = 40
	if utf8.RuneCountInString(text) > longest {
		text = string([]rune(text)[:longest]) + "..."
	}
	return `"` + plaintext.Safe(text) + `"`
}

// near returns the name that word is probably a slip for, or "".
func near(word string, known names) string {
	slips := min(len(word)/2, max(2, len(word)/4))
	candidates := slices.DeleteFunc(known.list(), func(name string) bool {
		return max(len(name)-len(word), len(word)-len(name)) > slips
	})
	if nearest := suggest.Nearest(word, candidates); nearest != "" && suggest.Distance(word, nearest) <= slips {
		return nearest
	}
	return ""
}

// guess is a remedy: the near name if there is one, else otherwise.
func guess(word string, known names, otherwise string) string {
	if nearest := near(word, known); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return otherwise
}

// Excerpt returns the line of text at pos, as in a Diagnostic, with the place of its caret.
func Excerpt(text string, pos Pos) (excerpt string, caret int) {
	for range pos.Line - 1 {
		_, text, _ = strings.Cut(text, "\n")
	}
	line, _, _ := strings.Cut(text, "\n")
	offset := 0
	for range pos.Column - 1 {
		_, size := utf8.DecodeRuneInString(line[offset:])
		offset += size
	}
	before, after := around(line[:offset], line[offset:])
	return before + after, utf8.RuneCountInString(before)
}
