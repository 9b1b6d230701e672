//go:build soak && linux

package soaktest

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// Table is figures, which are printed in Markdown when the test ends.
type Table struct{ text strings.Builder }

// NewTable starts a table with these headings.
func NewTable(t *testing.T, headings ...any) *Table {
	table := &Table{}
	table.Row(headings...)
	table.text.WriteString("|---" + strings.Repeat("|--:", len(headings)-1) + "|\n")
	t.Cleanup(func() { fmt.Printf("\n%s\n", &table.text) })
	return table
}

// Row adds a line.
func (t *Table) Row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprintf(&t.text, "| %v ", cell)
	}
	t.text.WriteString("|\n")
}

// Tenfold adds a row for the CPU time of a job and of ten times that job. It fails the test above
// twenty times, which leaves room for caches and noise, and none for a square.
func (t *Table) Tenfold(test *testing.T, job string, usual, tenfold time.Duration) {
	test.Helper()
	ratio := float64(tenfold) / float64(usual)
	t.Row(job, Milliseconds(usual), Milliseconds(tenfold), fmt.Sprintf("%.1f", ratio))
	if !(ratio <= 20) {
		test.Errorf("%s: ten times the work costs %.1f times as much", job, ratio)
	}
}
