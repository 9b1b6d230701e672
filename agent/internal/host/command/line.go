package command

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// pieces yields each byte that the policy wrote, with false, and each whole value, with true.
func (l Line) pieces() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		data := l.Data
		for i := 0; i < len(l.Text) || len(data) > 0; {
			end, isData := i+1, len(data) > 0 && data[0].Start <= i
			if isData {
				end, data = max(i, data[0].End), data[1:]
			}
			if end > len(l.Text) || !yield(l.Text[i:end], isData) {
				return
			}
			i = end
		}
	}
}

// Replace puts a value, marked as data, wherever the policy wrote placeholder.
func (l Line) Replace(placeholder, value string) Line {
	var text []byte
	var data []Span
	written := 0 // How many bytes at the end of text are the policy's.
	for piece, isData := range l.pieces() {
		if !isData {
			text, written = append(text, piece...), written+1
			if written < len(placeholder) || !bytes.HasSuffix(text, []byte(placeholder)) {
				continue
			}
			text, piece = text[:len(text)-len(placeholder)], value
		}
		data = append(data, Span{len(text), len(text) + len(piece)})
		text, written = append(text, piece...), 0
	}
	return Line{string(text), data}
}

// Each returns a line for each member of a list that the line holds whole, or else the line itself. In Data, a list is
// its members with the separators between them.
func (l Line) Each(list []string) (lines []Line) {
	holdsList := func(spans []Span) bool {
		for i, member := range list {
			if 2*i >= len(spans) || l.Text[spans[2*i].Start:spans[2*i].End] != member {
				return false
			}
		}
		return true
	}
	for _, member := range list {
		var one Line
		done := 0
		for spans := l.Data; len(spans) > 0; {
			value, count := l.Text[spans[0].Start:spans[0].End], 1
			if holdsList(spans) {
				value, count = member, 2*len(list)-1
			}
			one.Text += l.Text[done:spans[0].Start]
			one.Data, one.Text = append(one.Data, Span{len(one.Text), len(one.Text) + len(value)}), one.Text+value
			done, spans = spans[count-1].End, spans[count:]
		}
		if one.Text += l.Text[done:]; one.Text == l.Text {
			break
		}
		lines = append(lines, one)
	}
	if lines == nil {
		return []Line{l}
	}
	return lines
}

// Words cuts the line at spaces, as it is run without a shell. Quotes group words, and a backslash
// keeps a quote or a space from counting.
func (l Line) Words() ([]Line, error) {
	var (
		words         []Line
		text          []byte
		data          []Span
		quote         string
		open, escaped bool
	)
	endWord := func() {
		if open {
			words = append(words, Line{string(text), data})
		}
		text, data, open = nil, nil, false
	}
	for piece, isData := range l.pieces() {
		isSpace, isQuote := strings.ContainsAny(piece, " \t\r\n"), piece == `"` || piece == "'"
		switch {
		case isData:
			data = append(data, Span{len(text), len(text) + len(piece)})
			text, open = append(text, piece...), true
		case escaped && (piece == quote || quote == "" && (isSpace || isQuote)):
			text[len(text)-1] = piece[0]
		case piece == quote:
			quote = ""
		case quote == "" && isQuote:
			quote, open = piece, true
		case quote == "" && isSpace:
			endWord()
		default:
			text, open = append(text, piece...), true
		}
		escaped = !isData && piece == `\` && !escaped && quote != "'"
	}
	endWord()
	if quote != "" {
		return words, fmt.Errorf("the command has a %s that is never closed", quote)
	}
	return words, nil
}

// argv returns the program with its arguments, and the environment that carries the line's values.
func (s Spec) argv() (argv, env []string, err error) {
	if strings.ContainsRune(s.Line.Text, 0) {
		return nil, nil, errors.New("the command holds a NUL byte, which no program can be given")
	}
	// Only the shell can tell whether its quotes are closed.
	words, err := s.Line.Words()
	if err != nil && !s.Shell {
		return nil, nil, err
	}
	if err := refuseInShellCode(words, s.Shell); err != nil {
		return nil, nil, err
	}
	if err := refuseInInterpreterCode(words); err != nil {
		return nil, nil, err
	}
	if s.Shell && len(words) > 0 {
		script, env, err := s.Line.script()
		if len(s.Args) > 0 {
			return append([]string{shell, "-c", script + ` "$@"`, shell}, s.Args...), env, err
		}
		return []string{shell, "-c", script}, env, err
	}
	for _, word := range words {
		argv = append(argv, word.Text)
	}
	if argv = append(argv, s.Args...); len(argv) == 0 {
		return nil, nil, errors.New("the command is empty")
	}
	return argv, nil, nil
}

// String is the command as a report shows it.
func (s Spec) String() string {
	return strings.TrimSpace(s.Line.Text + " " + strings.Join(s.Args, " "))
}
