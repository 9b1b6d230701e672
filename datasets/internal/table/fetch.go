package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"homeostat/datasets/internal/gather"
)

var fetchRow = regexp.MustCompile(`^\s*\d{9,10}:\s`)

// IsFetch reports whether the text is what rrdtool fetch prints.
func IsFetch(lines *Lines) bool {
	return slices.ContainsFunc(lines.head[:min(len(lines.head), 10)], fetchRow.MatchString)
}

// ReadFetch reads rrdtool fetch: a line of names, then a time with a colon and a value for each name.
func ReadFetch(lines *Lines, out *gather.Collector) error {
	var names []string
	out.AssumePoint()
	return lines.rows(spaces, func(line int, cells []string) error {
		at, isRow := strings.CutSuffix(cells[0], ":")
		switch {
		case cells[0] == "":
			return nil
		case !isRow:
			names = slices.Clone(cells)
			return nil
		case len(cells)-1 != len(names):
			return fmt.Errorf("%d values, but %d names above them; keep all that rrdtool fetch prints", len(cells)-1, len(names))
		}
		m, ok := out.Time(line, at)
		if !ok {
			return gather.BadTime(at)
		}
		for i, name := range names {
			tape, err := out.Tape(name)
			if tape != nil {
				err = out.Add(tape, m, line, cells[i+1])
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
