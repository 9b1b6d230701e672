package sensing

import (
	"bytes"

	"homeostat/internal/series"
)

// Lines keeps the latest few of any number of lines, as the details of a reading. The zero value is ready.
type Lines struct {
	ring  [series.MaxDetails][]byte
	added int
}

// Add copies the start of a line. One byte more than is shown lets an episode mark it as cut.
func (l *Lines) Add(line []byte) {
	line = bytes.TrimRight(line, "\r\n")
	slot := &l.ring[l.added%len(l.ring)]
	*slot = append((*slot)[:0], line[:min(len(line), series.MaxDetailBytes+1)]...)
	l.added++
}

// Take returns the lines, oldest first, and forgets them.
func (l *Lines) Take() (lines []string) {
	for n := max(0, l.added-len(l.ring)); n < l.added; n++ {
		lines = append(lines, string(l.ring[n%len(l.ring)]))
	}
	l.added = 0
	return lines
}
