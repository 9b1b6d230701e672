package scrape

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/sensors/internal/sensing"
)

const (
	// maxBodyBytes bounds an answer once it is decompressed. It is streamed, and only chosen lines are held.
	maxBodyBytes   = 16 << 20
	maxChosenBytes = 512 << 10
	maxLineBytes   = 64 << 10
	// maxCounted bounds the metrics whose sizes are remembered, to say which are largest.
	maxCounted = 1024
)

// unwanted are left out unless the user chooses: a runtime's own numbers, which the service's series cover, and
// what is a label or a time rather than a measurement.
var unwanted = series.Globs{
	"go_*", "python_*", "process_*", "promhttp_*", "*_created", "*_info",
	"*_timestamp_seconds", "*_start_time_seconds", "*_boot_time_seconds", "*uptime*",
}

// parse reads the chosen metrics from Prometheus's text format, or from OpenMetrics. An error that is no sensing.ReadError is the reader's.
func parse(body io.Reader, chosen series.Globs) (map[string]*dto.MetricFamily, error) {
	text, err := selectLines(body, chosen)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if failure, ok := errors.AsType[expfmt.ParseError](err); ok {
		lines := bytes.Split(text, []byte("\n"))
		err = fmt.Errorf("%.200s, in %.200q", failure.Msg, lines[min(max(failure.Line, 1), len(lines))-1])
	}
	if err != nil {
		return nil, sensing.Failf("the answer is not in Prometheus's text format", "%w; check the url, or leave that metric out", err)
	}
	return families, nil
}

// selectLines keeps the lines of the chosen metrics, so that the parser's memory does not grow with the rest.
func selectLines(body io.Reader, chosen series.Globs) ([]byte, error) {
	limited := &io.LimitedReader{R: body, N: maxBodyBytes + 1}
	lines := bufio.NewScanner(plaintext.NewReader(limited))
	lines.Buffer(nil, maxLineBytes)
	var text []byte
	var metric string
	sizes, seen, wanted, cut := map[string]int{}, declarations{}, false, false
	for lines.Scan() {
		l := splitLine(lines.Bytes())
		part, belongs := bytes.CutPrefix(l.name, []byte(metric))
		switch belongs = belongs && metric != ""; {
		case len(l.name) == 0, belongs && l.keyword == "" && string(part) == "_created": // OpenMetrics has those among a metric's lines.
			continue
		case !belongs || len(part) > 0 && (l.keyword != "" || !slices.Contains(parts, string(part))):
			metric = string(l.name)
			wanted = chosen.Has(metric) || len(chosen) == 0 && !unwanted.Has(metric)
		}
		if !wanted {
			continue
		}
		if l.keyword == "" && (len(sizes) < maxCounted || sizes[metric] > 0) {
			sizes[metric]++
		}
		if cut = cut || len(text)+len(lines.Bytes()) >= maxChosenBytes; !cut && seen.admit(l) {
			text = l.appendTo(text)
		}
	}
	switch err := lines.Err(); {
	case limited.N == 0:
		return nil, sensing.Failf("the answer is too large", "it is over %d MiB; have the server give less", maxBodyBytes>>20)
	case errors.Is(err, bufio.ErrTooLong):
		return nil, sensing.Failf("the answer is not in Prometheus's text format", "a line is over %d KiB; check the url", maxLineBytes>>10)
	case err != nil:
		return nil, err
	case cut:
		return nil, tooMany(fmt.Sprintf("the metrics take over %d KiB", maxChosenBytes>>10), sizes)
	}
	return text, nil
}

// tooMany says which metrics there are to choose from, the largest first.
func tooMany(what string, sizes map[string]int) error {
	const shown = 12
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	var list []string
	for _, name := range names[:min(len(names), shown)] {
		list = append(list, fmt.Sprintf("%.80s (%d)", name, sizes[name]))
	}
	if len(names) > shown {
		list = append(list, fmt.Sprintf("and %d smaller", len(names)-shown))
	}
	return sensing.Failf(what+`; choose fewer, with metrics = ["name", "prefix_*"]`, "it has %s", strings.Join(list, ", "))
}
