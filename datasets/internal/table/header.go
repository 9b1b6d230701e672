package table

import (
	"regexp"
	"slices"
	"strings"

	"homeostat/datasets/internal/cell"
)

// kind is what a cell looks like.
type kind int

const (
	blank kind = iota
	text
	clock
	date
	epoch // A number large enough to count the seconds since 1970.
	number
	kinds
)

// sampleRow is a row from the start of the file.
type sampleRow struct {
	line  int
	cells []string
	kinds []kind
	count [kinds]int
}

func (r sampleRow) hasTime() bool { return r.count[date]+r.count[epoch] > 0 }

func (r sampleRow) isData() bool {
	numbers := r.count[epoch] + r.count[number]
	return numbers > 0 && numbers+r.count[date] > 1
}

func (r sampleRow) filled() int { return len(r.cells) - r.count[blank] }

func kindOf(content string, times cell.Times) kind {
	if cell.Missing(content) {
		return blank
	}
	if n, ok := cell.ParseNumber(content); ok {
		if _, isTime := times.Parse(content); isTime && n.Value >= cell.SmallestEpoch {
			return epoch
		}
		return number
	}
	if _, ok := times.Parse(content); ok || dateLike.MatchString(content) {
		return date
	}
	if cell.IsClock(content) {
		return clock
	}
	return text
}

// dateLike also finds dates that cannot be read, so that the error is about them.
var dateLike = regexp.MustCompile(`^\d{1,4}[-/]\d\d?[-/]\d{1,4}($|[ T]\d\d?:[^,;|\t]*$)`)

func sample(head []string, separator byte, times cell.Times) []sampleRow {
	var rows []sampleRow
	for i, line := range head {
		row := sampleRow{line: i + 1}
		row.cells, _ = split(nil, strings.TrimRight(line, "\r\n"), separator)
		for _, content := range row.cells {
			k := kindOf(content, times)
			row.kinds = append(row.kinds, k)
			row.count[k]++
		}
		if row.filled() > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

var sepLine = regexp.MustCompile(`^"?(?i:sep)=([\t -~])`)

// findSeparator tries each separator, and takes the first that makes data of about as many rows as any.
// The comma comes late, since it is also found inside numbers and dates.
func findSeparator(head []string, times cell.Times) (byte, []sampleRow) {
	if m := sepLine.FindStringSubmatch(head[0]); m != nil {
		return m[1][0], slices.DeleteFunc(sample(head, m[1][0], times), func(r sampleRow) bool { return r.line == 1 })
	}
	best, most := byte(','), 0
	var bestRows []sampleRow
	for _, separator := range []byte{'\t', ';', '|', ',', spaces} {
		if !slices.ContainsFunc(head, func(line string) bool { return strings.IndexByte(line, separator) >= 0 }) {
			continue
		}
		rows, score := sample(head, separator, times), 0
		for _, r := range rows {
			if r.isData() {
				score += 4
			} else if r.hasTime() && len(r.cells) > 1 && separator != spaces {
				score++
			}
		}
		if score > 2*most {
			best, most, bestRows = separator, score, rows
		}
		if most > 2*len(head) {
			break
		}
	}
	return best, bestRows
}

var timeName = regexp.MustCompile(`(?i)^[#_@ ]*(t|ts|ds|clock|when|zeit|zeitstempel|datum|fecha|horodatage|` +
	`(unix|local|utc)?[ _]?(time|epoch|date|date[ _/]?time)[ _]?(stamp)?)([ _]*[(\[]?(utc|gmt|local|s|ms|ns|unix|epoch)[)\]]?)?$`)

// isTimeName reports whether a column is named for times, perhaps with their zone.
func isTimeName(name string) bool {
	if zone := statedZone(name); zone != "" {
		name = strings.Trim(strings.Replace(name, zone, "", 1), " _,()[]")
	}
	return timeName.MatchString(name)
}

// findHeader returns the names of the columns, if the file has any, and the rows below them.
// Titles above the header are passed over.
func findHeader(rows []sampleRow, isTimeName func(string) bool) (header sampleRow, below []sampleRow) {
	named := -1
	for i, r := range rows {
		if !r.hasTime() && len(r.cells) > 1 && slices.ContainsFunc(r.cells, isTimeName) {
			if named < 0 || r.filled() >= rows[named].filled() {
				named = i
			}
		} else if r.isData() && (named >= 0 || i > 20) {
			break
		}
	}
	first := slices.IndexFunc(rows, sampleRow.isData)
	// Data above a named header is a title, unless there is a run of it.
	if named >= 0 && (first < 0 || first >= named || !rows[first+1].isData()) {
		return rows[named], rows[named+1:]
	}
	if first < 0 {
		first = max(0, slices.IndexFunc(rows, sampleRow.hasTime))
	}
	for first > 0 && rows[first-1].hasTime() && rows[first-1].count[text] <= rows[first].count[text] {
		first--
	}
	for _, r := range rows[:first] {
		if len(r.cells) >= rows[first].filled() && r.filled() >= max(header.filled(), rows[first].filled()-1) && !r.hasTime() {
			header = r
		}
	}
	return header, rows[first:]
}
