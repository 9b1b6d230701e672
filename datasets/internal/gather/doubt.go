package gather

import (
	"fmt"
	"strings"

	"homeostat/datasets/internal/cell"
)

// doubt weighs what a file's cells show about which of two readings it uses.
type doubt struct {
	// first holds the first cell that can be read both ways, then the first that shows each reading.
	first   [3]place
	assumed cell.Reading
}

type place struct {
	line int
	text string
}

func (p place) String() string { return fmt.Sprintf("line %d: %q", p.line, p.text) }

func (d *doubt) see(line int, text string, shows cell.Reading, twoWays bool) {
	if first := &d.first[shows]; (shows != 0 || twoWays) && first.text == "" {
		*first = place{line, strings.Clone(text)}
	}
	if twoWays && d.assumed != 0 && strings.Contains(text, ",") {
		d.first[0], d.assumed = place{line, strings.Clone(text)}, 0
	}
}

// settle gives the file's reading, and false if one is needed and the file does not show it.
func (d *doubt) settle() (cell.Reading, bool) {
	one, other := d.first[1].text != "", d.first[2].text != ""
	switch {
	case d.first[0].text == "", one && !other:
		return 1, true
	case other && !one:
		return 2, true
	}
	return d.assumed, d.assumed != 0 && !one
}

// readings settles the file's decimal mark and its order of day and month.
func (c *Collector) readings() (decimal, days cell.Reading, err error) {
	if day, month := c.days.first[cell.DayFirst], c.days.first[cell.MonthFirst]; day.text != "" && month.text != "" {
		return 0, 0, fmt.Errorf("%s has the day first, but %s has the month first; write all dates one way", day, month)
	}
	days, settled := c.days.settle()
	if !settled {
		return 0, 0, fmt.Errorf("%s could have the day or the month first; give --date-order dmy or --date-order mdy", c.days.first[0])
	}
	if c.Decimal != 0 {
		return c.Decimal, days, nil
	}
	if decimal, settled = c.decimal.settle(); !settled {
		return 0, 0, fmt.Errorf("%s could have decimals or thousands; give --decimal point or --decimal comma", c.decimal.first[0])
	}
	return decimal, days, nil
}
