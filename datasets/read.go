package datasets

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
)

// Read reads a history file.
func Read(r io.Reader, _ ReadOptions) (File, error) {
	rows, err := csv.NewReader(r).ReadAll()
	file := File{Format: FormatCSV}
	if err != nil || len(rows) == 0 {
		return file, err
	}
	index := map[string]int{}
	for _, row := range rows[1:] {
		t, err := time.Parse(time.RFC3339, row[0])
		if seconds, notNumber := strconv.ParseInt(row[0], 10, 64); notNumber == nil {
			t, err = time.Unix(seconds, 0), nil
		}
		if err != nil {
			return file, err
		}
		names, cells := rows[0][1:], row[1:]
		if len(row) == 3 && names[0] == "series" {
			names, cells = []string{strings.TrimPrefix(row[1], "'")}, row[2:]
		}
		for i, name := range names {
			value, err := strconv.ParseFloat(cells[i], 64)
			if err != nil {
				return file, err
			}
			if _, known := index[name]; !known {
				index[name] = len(file.Series)
				file.Series = append(file.Series, Series{Name: name})
			}
			s := &file.Series[index[name]]
			s.Times, s.Values = append(s.Times, t.UnixMilli()), append(s.Values, value)
		}
	}
	return file, nil
}
