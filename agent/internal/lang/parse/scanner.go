package parse

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	digits = "0123456789"
	spaces = " \t\n\r\f\v"
	quotes = "\"'`"
)

type kind int

const (
	kindEnd kind = iota
	kindWord
	kindString
	kindSection
	kindGuard
	kindOpenBrace
	kindCloseBrace
)

// token is a stretch of the text, in bytes. For a string it is only the opening quote.
type token struct {
	kind       kind
	start, end int
	text       string
}

// scanner cuts the text into tokens on demand. What a word means depends on its section, so the
// parser may take part of one, by moving offset, and leave the rest as the next token.
type scanner struct {
	text       string
	offset     int
	lineStarts []int
	// addresses is true in sections where a word such as "10.1." or "2001:db8::" is an address.
	addresses bool
	// noGuardBefore, word and counted remember earlier work, which keeps scanning linear.
	noGuardBefore int
	word          struct{ start, end int }
	counted       struct{ offset, column int }

	diagnostics []Diagnostic
	gaveUp      bool
}

func newScanner(text string) scanner {
	s := scanner{text: text, lineStarts: []int{0}}
	for i := range len(text) {
		if text[i] == '\n' {
			s.lineStarts = append(s.lineStarts, i+1)
		}
	}
	return s
}

func (s *scanner) pos(offset int) Pos {
	line, _ := slices.BinarySearch(s.lineStarts, offset+1)
	last := &s.counted
	if start := s.lineStarts[line-1]; last.offset < start || line < len(s.lineStarts) && last.offset >= s.lineStarts[line] {
		last.offset, last.column = start, 0
	}
	if offset >= last.offset {
		last.column += characters(s.text[last.offset:offset])
	} else {
		last.column -= characters(s.text[offset:last.offset])
	}
	last.offset = offset
	return Pos{line, last.column + 1}
}

// characters counts UTF-8 characters in a way that adds up wherever the text is cut.
func characters(text string) int {
	count := 0
	for i := range len(text) {
		if utf8.RuneStart(text[i]) {
			count++
		}
	}
	return count
}

// peek moves to the next token and returns it, without taking it.
func (s *scanner) peek() token {
	s.offset = s.skipBlank(s.offset)
	start := s.offset
	switch {
	case s.gaveUp || start == len(s.text):
		return token{kind: kindEnd, start: start, end: start}
	case s.at(start, quotes):
		return s.token(kindString, start+1)
	case s.at(start, "{"):
		return s.token(kindOpenBrace, start+1)
	case s.at(start, "}"):
		return s.token(kindCloseBrace, start+1)
	}
	if end, ok := s.guardEnd(start); ok {
		return s.token(kindGuard, end)
	}
	end := s.wordEnd(start)
	if colon := s.nameEnd(start); colon > start && s.at(colon, ":") && (colon+1 == end || s.at(colon+1, "#")) && !s.isAddress(s.text[start:end]) {
		return s.token(kindSection, colon+1)
	}
	return s.token(kindWord, end)
}

func (s *scanner) token(k kind, end int) token { return token{k, s.offset, end, s.text[s.offset:end]} }

func (t token) isText() bool { return t.kind == kindWord || t.kind == kindString }

func (t token) String() string {
	switch t.kind {
	case kindEnd:
		return "the end of the file"
	case kindString:
		return "a string"
	default:
		return quote(t.text)
	}
}

// skipBlank returns the first offset from i that is neither space nor comment.
func (s *scanner) skipBlank(i int) int {
	for s.at(i, spaces+"#") {
		if s.text[i] == '#' {
			i = s.lineEnd(i)
		} else {
			i++
		}
	}
	return i
}

// at reports whether the byte at i is in set.
func (s *scanner) at(i int, set string) bool {
	return i >= 0 && i < len(s.text) && strings.IndexByte(set, s.text[i]) >= 0
}

// until returns the offset of the first byte from i that is in set, or else the end of the text.
func (s *scanner) until(i int, set string) int {
	if n := strings.IndexAny(s.text[i:], set); n >= 0 {
		return i + n
	}
	return len(s.text)
}

func (s *scanner) wordEnd(i int) int {
	if i < s.word.start || i >= s.word.end {
		s.word.start, s.word.end = i, s.until(i, spaces)
	}
	return s.word.end
}

func (s *scanner) lineEnd(i int) int { return s.until(i, "\n") }

func (s *scanner) nameEnd(i int) int {
	for s.at(i, "abcdefghijklmnopqrstuvwxyz_ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") {
		i++
	}
	return i
}

// startsLine reports whether only spaces precede offset on its line.
func (s *scanner) startsLine(offset int) bool {
	for s.at(offset-1, " \t") {
		offset--
	}
	return offset == 0 || s.at(offset-1, "\n")
}
