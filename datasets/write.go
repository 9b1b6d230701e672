package datasets

import (
	"bufio"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// CSVWriter streams history as rows of time, series and value, which Read reads back bit for bit.
type CSVWriter struct {
	out        *bufio.Writer
	name, cell string // The last series written, and its name as a cell.
}

// NewCSVWriter writes the header. Nothing is complete until Flush.
func NewCSVWriter(w io.Writer) *CSVWriter {
	out := bufio.NewWriterSize(w, writeBuffer)
	_, _ = out.WriteString("time,series,value\n") // The buffer keeps an error for Flush.
	return &CSVWriter{out: out}
}

const writeBuffer = 64 << 10

// Write adds one sample, at a time in Unix milliseconds.
func (w *CSVWriter) Write(series string, unixMilli int64, value float64) error {
	if series != w.name {
		w.name, w.cell = series, textCell(series)
	}
	row := appendTime(w.out.AvailableBuffer(), unixMilli)
	row = append(append(append(row, ','), w.cell...), ',')
	_, err := w.out.Write(append(appendExact(row, value), '\n'))
	return err
}

// Flush writes what is buffered.
func (w *CSVWriter) Flush() error { return w.out.Flush() }

func appendTime(b []byte, unixMilli int64) []byte {
	return time.UnixMilli(unixMilli).UTC().AppendFormat(b, time.RFC3339Nano)
}

// appendExact writes the shortest number that reads back as value, with an exponent only at the extremes.
func appendExact(b []byte, value float64) []byte {
	if size := math.Abs(value); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(b, value, 'e', -1, 64)
	}
	return strconv.AppendFloat(b, value, 'f', -1, 64)
}

// textCell makes a name a CSV cell that a spreadsheet shows and does not run. The reader takes
// one leading apostrophe off again, so a name that starts with one gets another.
func textCell(name string) string {
	first, _ := utf8.DecodeRuneInString(name)
	if strings.ContainsRune("=+-@'", first) || strings.TrimSpace(name) != name {
		name = "'" + name
	}
	if strings.ContainsAny(name, "\",;|") || strings.ContainsFunc(name, unicode.IsSpace) {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name
}
