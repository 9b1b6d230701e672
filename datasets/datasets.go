// Package datasets reads and writes history files, simulates a host, and scores the learner against labels.
package datasets

import (
	"time"

	"homeostat/internal/series"
)

// Series is the history of one number.
type Series = series.History

// File is what a history file holds.
type File struct {
	// Format is FormatExport, FormatSadf, or the name of another.
	Format string
	// Series come in the order in which the file first names them. None is empty.
	Series []Series
	// Notes say what was left out or assumed, a sentence each.
	Notes []string
}

// The formats that Read tells apart. In the first two, the names of series have a known meaning.
const (
	FormatExport     = "export" // CSV with the columns that CSVWriter writes.
	FormatSadf       = "sadf"
	formatCSV        = "csv"
	formatPrometheus = "prometheus"
	formatGraphite   = "graphite"
	formatRRD        = "rrdtool"
)

// ReadOptions settle what a file leaves open. The zero value reads times without a zone as UTC,
// and refuses what is ambiguous.
type ReadOptions struct {
	// Zone is the zone of times that name none.
	Zone *time.Location
	// DateOrder is "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
	DateOrder string
	// Decimal is "point" or "comma", for numbers such as 1,234.
	Decimal string
	// TimeColumn names the column of times, where several could be.
	TimeColumn string
	// SeriesColumns name the columns that tell a long table's series apart, where that is not plain.
	SeriesColumns []string
	// Select keeps only the series that match one of these names, in which * stands for any text.
	Select []string
	// Counters are names or patterns of series that become rates per second. A reset is a gap.
	Counters []string
	// Progress, if set, is told now and then how many bytes have been taken from the reader.
	Progress func(bytesRead int64)
}
