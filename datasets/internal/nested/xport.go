package nested

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"homeostat/datasets/internal/cell"
	"homeostat/datasets/internal/gather"
)

// xport is the table that rrdtool xport prints. Its rows are Step seconds apart from Start, so until
// those are known, a sample's time is the number of its row.
type xport struct {
	Start, Step int64
	Legend      []string

	columns []gather.Tape
	rows    int64
}

var errManyColumns = fmt.Errorf("over the limit of %d series", gather.MaxSeries)

func (x *xport) addRow(out *gather.Collector, row []string) error {
	if x.rows == 0 {
		x.columns = make([]gather.Tape, len(row))
	}
	if len(row) != len(x.columns) {
		return fmt.Errorf("a row of %d values follows one of %d", len(row), len(x.columns))
	}
	for i, text := range row {
		if err := add(out, &x.columns[i], cell.Instant(x.rows), text); err != nil {
			return err
		}
	}
	x.rows++
	return nil
}

func (x *xport) deliver(out *gather.Collector) error {
	_, startOK := out.Times.Parse(strconv.FormatInt(x.Start, 10))
	if x.Step <= 0 || !startOK || float64(x.Start)+float64(x.Step)*float64(x.rows) > 7e9 {
		return errors.New("no usable start and step; give all that rrdtool xport prints")
	}
	when := func(row cell.Moment) cell.Moment { return cell.Instant((x.Start + row.Milli*x.Step) * 1000) }
	if len(x.columns) == len(x.Legend)+1 { // With --showtime, the first column repeats the times.
		var times []int64
		for _, n := range x.columns[0].Drain() {
			times = append(times, int64(min(max(n.Value, 0), 7e9))*1000)
		}
		if int64(len(times)) != x.rows {
			return errors.New("a row has no time")
		}
		x.columns, when = x.columns[1:], func(row cell.Moment) cell.Moment { return cell.Instant(times[row.Milli]) }
	}
	if x.rows > 0 && len(x.columns) != len(x.Legend) {
		return fmt.Errorf("%d columns, but a legend of %d", len(x.columns), len(x.Legend))
	}
	distinct := gather.Distinct{}
	for i := range x.columns {
		name := strings.TrimSpace(x.Legend[i])
		if name == "" {
			name = fmt.Sprintf("column%d", i+1)
		}
		if err := move(&x.columns[i], distinct.Name(name), out, when); err != nil {
			return err
		}
	}
	return nil
}

// ReadXML reads rrdtool xport.
func ReadXML(r io.Reader, out *gather.Collector) error {
	input := &metered{source: r}
	decoder := xml.NewDecoder(bufio.NewReader(input))
	// rrdtool declares ISO-8859-1, but writes a legend's bytes as they were given, ampersands too.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	decoder.Strict = false
	x := xmlTable{out: out}
	for {
		input.taken = 0
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return x.deliver(out)
		}
		if err != nil {
			return err
		}
		if err := x.take(token); err != nil {
			line, _ := decoder.InputPos()
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

type xmlTable struct {
	out *gather.Collector
	xport
	depth int
	text  []byte
	row   []string
}

func (x *xmlTable) take(token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		if x.depth++; x.depth == 1 && token.Name.Local != "xport" || x.depth > 8 {
			return fmt.Errorf("<%.40s> is not from rrdtool xport, which is the only XML that can be read", token.Name.Local)
		}
		x.text = x.text[:0]
	case xml.CharData:
		if len(x.text) <= gather.MaxName {
			x.text = append(x.text, token...)
		}
	case xml.EndElement:
		x.depth--
		return x.end(token.Name.Local, strings.TrimSpace(string(x.text)))
	}
	return nil
}

func (x *xmlTable) end(element, text string) (err error) {
	switch strings.TrimRight(element, "0123456789") { // --enumds numbers the values.
	case "start":
		x.Start, err = strconv.ParseInt(text, 10, 64)
	case "step":
		x.Step, err = strconv.ParseInt(text, 10, 64)
	case "entry":
		x.Legend = append(x.Legend, text)
	case "t", "v":
		x.row = append(x.row, text)
	case "row":
		err, x.row = x.addRow(x.out, x.row), x.row[:0]
	}
	if max(len(x.row)-1, len(x.Legend)) > gather.MaxSeries {
		return errManyColumns
	}
	return err
}
