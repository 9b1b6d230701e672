// Package table reads history that comes in lines: CSV and its kin, sadf -d and rrdtool fetch.
package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"homeostat/datasets/internal/gather"
)

// Lines reads a text by lines, with its start held for a look ahead.
type Lines struct {
	scanner *bufio.Scanner
	// head holds the first lines, with their ends.
	head   []string
	number int    // Of the line that next gave last.
	end    string // What ended that line.
}

// The layout of a file is judged by this much of its start.
const (
	headLines = 500
	headBytes = 256 << 10
)

var errLongLine = fmt.Errorf("over the limit of %d bytes a line", gather.MaxLine)

// NewLines reads the start of r.
func NewLines(r io.Reader) (*Lines, error) {
	l := &Lines{scanner: bufio.NewScanner(r)}
	l.scanner.Buffer(make([]byte, 64<<10), gather.MaxLine+3)
	l.scanner.Split(splitLine)
	for size, filled := 0, 0; (filled < headLines && size < headBytes || filled < 5 && size < 4*gather.MaxLine) && l.scanner.Scan(); {
		l.head = append(l.head, l.scanned())
		size += len(l.scanner.Bytes())
		if len(bytes.TrimSpace(l.scanner.Bytes())) > 0 {
			filled++
		}
	}
	return l, l.errAt(len(l.head) + 1)
}

// splitLine ends a line at LF, CRLF or CR, and keeps the end.
func splitLine(data []byte, atEOF bool) (int, []byte, error) {
	for i, b := range data {
		switch {
		case b > '\r':
		case b == '\n', b == '\r' && i+1 < len(data) && data[i+1] != '\n':
			return i + 1, data[:i+1], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// scanned takes what is not UTF-8 for Windows-1252, which is what spreadsheets save.
func (l *Lines) scanned() string {
	line := l.scanner.Bytes()
	if !utf8.Valid(line) {
		line, _ = charmap.Windows1252.NewDecoder().Bytes(line) // Every byte has a meaning in it.
	}
	return strings.TrimPrefix(string(line), "\ufeff") // Joined files have a mark at each seam.
}

func (l *Lines) next() (string, bool) {
	var line string
	switch {
	case l.number < len(l.head):
		line = l.head[l.number]
	case l.scanner.Scan():
		line = l.scanned()
	default:
		return "", false
	}
	l.number++
	text := strings.TrimRight(line, "\r\n")
	l.end = line[len(text):]
	return text, true
}

func (l *Lines) errAt(number int) error {
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", number, errLongLine)
	}
	return l.scanner.Err()
}

// spaces as a separator stands for any run of blanks.
const spaces = ' '

// rows calls visit with the cells of each row from here on, and adds the line to its error. The cells are reused.
func (l *Lines) rows(separator byte, visit func(line int, cells []string) error) error {
	var cells []string
	var closed bool
	for text, ok := l.next(); ok; text, ok = l.next() {
		line := l.number
		if cells, closed = split(cells[:0], text, separator); !closed {
			if text, ok = l.closeQuote(text); !ok {
				return errors.Join(fmt.Errorf("line %d: a quote is not closed", line), l.errAt(l.number+1))
			}
			if cells, closed = split(cells[:0], text, separator); !closed {
				return fmt.Errorf("line %d: a quote is not closed", line)
			}
		}
		if err := visit(line, cells); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	return l.errAt(l.number + 1)
}

// closeQuote adds the lines over which a quoted cell goes on.
func (l *Lines) closeQuote(start string) (string, bool) {
	row := []byte(start)
	for len(row) <= gather.MaxLine {
		row = append(row, l.end...)
		text, ok := l.next()
		if row = append(row, text...); !ok || strings.Count(text, `"`)%2 == 1 {
			return string(row), ok
		}
	}
	return "", false
}

// split appends a row's cells, without the blanks around them, and reports whether its last quote is closed.
// It is not encoding/csv's, which has no limit on a row, no runs of blanks, and no blanks after a quote.
func split(cells []string, row string, separator byte) ([]string, bool) {
	if separator == spaces {
		row = strings.TrimSpace(strings.ReplaceAll(row, "\t", " "))
	}
	for more := true; more; {
		for row != "" && row[0] == ' ' {
			row = row[1:]
		}
		var quoted, plain string
		if strings.HasPrefix(row, `"`) || strings.HasPrefix(row, `="`) {
			var closed bool
			if quoted, row, closed = unquote(strings.TrimPrefix(row, "=")); !closed {
				return append(cells, quoted), false
			}
		}
		end := strings.IndexByte(row, separator)
		if plain, more = row, end >= 0; more {
			plain, row = row[:end], row[end+1:]
		}
		// An apostrophe says that the blanks are part of the text.
		if quoted != "" && quoted[0] != '\'' {
			quoted = strings.TrimSpace(quoted)
		}
		cells = append(cells, quoted+strings.TrimSpace(plain))
	}
	return cells, true
}

func unquote(row string) (text, rest string, closed bool) {
	for i := 1; i < len(row); i++ {
		if row[i] != '"' {
			continue
		}
		if i+1 == len(row) || row[i+1] != '"' {
			return strings.ReplaceAll(row[1:i], `""`, `"`), row[i+1:], true
		}
		i++
	}
	return row[1:], "", false
}
