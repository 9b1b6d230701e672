package nested

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"homeostat/datasets/internal/cell"
	"homeostat/datasets/internal/gather"
)

// metered keeps a decoder from buffering without end, and counts lines for its errors.
type metered struct {
	source io.Reader
	// taken counts the bytes since the decoder's user last set it to zero.
	taken    int
	newlines int
}

func (m *metered) Read(p []byte) (int, error) {
	if m.taken > gather.MaxLine {
		return 0, fmt.Errorf("over the limit of %d bytes for one value", gather.MaxLine)
	}
	n, err := m.source.Read(p[:min(len(p), 64<<10)])
	m.taken += n
	m.newlines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// line is where the decoder stands, given what it has taken and not used.
func (m *metered) line(unused io.Reader) int {
	rest, _ := io.ReadAll(unused) // It is in memory.
	return 1 + m.newlines - bytes.Count(bytes.TrimLeft(rest, " \t\r\n"), []byte("\n"))
}

// add reads a number that a program wrote, and which so has no grouping of digits.
func add(out *gather.Collector, tape *gather.Tape, m cell.Moment, text string) error {
	n, ok := cell.ParseNumber(strings.Replace(text, ",", ".", 1))
	switch {
	case ok:
		return out.Keep(tape, m, cell.Exact(n.Value))
	case !cell.Missing(text):
		return fmt.Errorf("%.60q %w", text, gather.ErrNotNumber)
	}
	return nil
}

// move hands over samples that were read before their name was known.
func move(from *gather.Tape, name string, out *gather.Collector, when func(cell.Moment) cell.Moment) error {
	to, err := out.Tape(name)
	if to == nil {
		out.Discard(from)
		return err
	}
	for m, n := range from.Drain() {
		to.Add(when(m), n)
	}
	return nil
}
