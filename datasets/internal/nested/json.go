// Package nested reads history that comes as JSON or XML: from Prometheus, Graphite and rrdtool xport.
// It streams, so a document is never held whole.
package nested

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"homeostat/datasets/internal/cell"
	"homeostat/datasets/internal/gather"
)

// Source is the program that wrote a JSON document.
type Source int

// The sources.
const (
	Prometheus Source = iota + 1
	Graphite
	RRD
)

type jsonReader struct {
	decoder  *json.Decoder
	input    *metered
	out      *gather.Collector
	source   Source
	distinct gather.Distinct
}

// object gathers the keys of one JSON object, which may come in any order.
type object struct {
	name    string
	samples gather.Tape
	// graphite says that two series of one name are not the same series.
	isSeries, graphite bool
	xport              xport
}

// ReadJSON reads one document, or several in a row.
func ReadJSON(r io.Reader, out *gather.Collector) (Source, error) {
	j := &jsonReader{input: &metered{source: r}, out: out}
	j.decoder = json.NewDecoder(j.input)
	for {
		j.distinct = gather.Distinct{}
		first, err := j.token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = j.value(first, nil, 0)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return 0, errors.New("the JSON is cut short; export it again")
		}
		if err != nil {
			return 0, fmt.Errorf("line %d of the JSON: %w", j.input.line(j.decoder.Buffered()), err)
		}
	}
	if j.source == 0 {
		return 0, errors.New("no series in this JSON; give a Prometheus range query's result, Graphite's format=json or rrdtool xport --json")
	}
	return j.source, nil
}

func (j *jsonReader) token() (json.Token, error) {
	j.input.taken = 0
	return j.decoder.Token()
}

func (j *jsonReader) decode(into any) error {
	j.input.taken = 0
	return j.decoder.Decode(into)
}

// value searches the value that starts with first for series. Within is the object whose rows of rrdtool's it may hold.
func (j *jsonReader) value(first json.Token, within *object, depth int) error {
	const deepest = 16
	switch {
	case depth > deepest:
		return fmt.Errorf("over the limit of %d levels", deepest)
	case first == json.Delim('{'):
		return j.object(depth)
	case first != json.Delim('['):
		return nil
	}
	return j.untilClosed(func() error {
		item, err := j.token()
		if err != nil {
			return err
		}
		if within != nil && item == json.Delim('[') {
			return j.xportRow(&within.xport)
		}
		return j.value(item, nil, depth+1)
	})
}

// untilClosed calls item for each member of the array or object that has just opened.
func (j *jsonReader) untilClosed(item func() error) error {
	for j.decoder.More() {
		if err := item(); err != nil {
			return err
		}
	}
	_, err := j.token()
	return err
}

func (j *jsonReader) object(depth int) error {
	var o object
	err := j.untilClosed(func() error {
		key, err := j.token()
		if err != nil {
			return err
		}
		return j.member(&o, key, depth)
	})
	switch {
	case err != nil:
		return err
	case o.xport.Step > 0:
		j.source = RRD
		return o.xport.deliver(j.out)
	case !o.isSeries:
		return nil
	}
	name := cmp.Or(o.name, "value")
	if j.source = Prometheus; o.graphite {
		j.source, name = Graphite, j.distinct.Name(name)
	}
	return move(&o.samples, name, j.out, func(m cell.Moment) cell.Moment { return m })
}

func (j *jsonReader) member(o *object, key json.Token, depth int) error {
	switch key {
	case "metric":
		var labels map[string]string
		err := j.decode(&labels)
		o.name = seriesName(labels)
		return err
	case "target":
		return j.decode(&o.name)
	case "meta":
		var meta json.RawMessage
		err := j.decode(&meta)
		if err == nil && meta[0] == '{' {
			err = json.Unmarshal(meta, &o.xport)
		}
		return err
	}
	first, err := j.token()
	if err != nil {
		return err
	}
	switch isArray := first == json.Delim('['); {
	case isArray && (key == "values" || key == "datapoints"):
		o.isSeries, o.graphite = true, key == "datapoints"
		return j.untilClosed(func() error { return j.point(o) })
	case key == "resultType" && first != "matrix":
		return fmt.Errorf("the result is a %v, not a range; ask /api/v1/query_range", first)
	case key == "error" && first != nil && first != "":
		return fmt.Errorf("this is an error reply, not history: %.200v", first)
	case key == "histograms":
		j.out.Notef("left out native histograms; query histogram_count or histogram_quantile")
	case key == "data":
		return j.value(first, o, depth+1)
	}
	return j.value(first, nil, depth+1)
}

// scalar is the text of a number, quoted or not.
type scalar string

func (s *scalar) UnmarshalJSON(raw []byte) error {
	*s = scalar(strings.Trim(string(raw), `"`))
	return nil
}

// point reads [time, "value"] from Prometheus, or [value, time] from Graphite.
func (j *jsonReader) point(o *object) error {
	pair := make([]scalar, 0, 2)
	if err := j.decode(&pair); err != nil {
		return err
	}
	if len(pair) != 2 {
		return errors.New("a sample is not a pair of a time and a value")
	}
	if o.graphite {
		slices.Reverse(pair)
	}
	m, ok := j.out.Times.Parse(string(pair[0]))
	if !ok || m.Milli != m.Other {
		return gather.BadTime(string(pair[0]))
	}
	return add(j.out, &o.samples, m, string(pair[1]))
}

func (j *jsonReader) xportRow(x *xport) error {
	var row []string
	err := j.untilClosed(func() error {
		var s scalar
		err := j.decode(&s)
		if row = append(row, string(s)); len(row) > gather.MaxSeries+1 {
			return errManyColumns
		}
		return err
	})
	if err != nil {
		return err
	}
	return x.addRow(j.out, row)
}

// seriesName writes labels as Prometheus does: up{instance="a",job="b"}.
func seriesName(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if key != "__name__" {
			pairs = append(pairs, fmt.Sprintf("%s=%q", key, labels[key]))
		}
	}
	if len(pairs) == 0 {
		return labels["__name__"]
	}
	return labels["__name__"] + "{" + strings.Join(pairs, ",") + "}"
}
