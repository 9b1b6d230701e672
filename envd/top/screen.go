package top

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/units"
)

// wide is the width from which there is room for reasons, longer graphs and process IDs.
const wide = 110

// Text is the overview as plain lines, for a pipe.
func (v *View) Text(ctx context.Context) string {
	const width, height = 120, 60
	var out strings.Builder
	for _, l := range v.body(ctx, width, height) {
		out.WriteString(strings.TrimRight(fit(l.text, width, false), " ") + "\n")
	}
	if v.message != "" {
		out.WriteString(v.message + "\n")
	}
	return out.String()
}

// body is all of the screen but its last line.
func (v *View) body(ctx context.Context, width, height int) []line {
	graphColumns, serviceGraphs := 12, 0
	if width >= wide {
		graphColumns, serviceGraphs = 20, 20
	}
	v.loadCharts(ctx, graphColumns)
	lines := v.header()
	room := height - len(lines)
	tables := []table{v.observables(graphColumns, width >= wide), v.services(serviceGraphs), v.processes(width >= wide || v.pane == processesPane)}
	switch v.pane {
	case helpPane:
		return help()
	case overview:
		lines = append(lines, stack(tables, width, room-len(v.processNote()))...)
	default:
		t, rows := tables[v.pane-observablesPane], max(0, room-2)
		v.scroll = max(0, min(v.scroll, len(t.rows)-rows))
		lines = append(lines, t.lines(width, v.scroll, rows)...)
		if len(t.rows) > rows {
			return append(lines, line{text: fmt.Sprintf("Rows %d to %d of %d.", v.scroll+1, v.scroll+rows, len(t.rows))})
		}
		if v.pane != processesPane {
			return lines
		}
	}
	return append(lines, v.processNote()...)
}

// stack gives the tables a row in turn, for as long as there is room. Those with no rows are left out.
func stack(tables []table, width, room int) (lines []line) {
	tables = slices.DeleteFunc(tables, func(t table) bool { return len(t.rows) == 0 })
	counts := make([]int, len(tables))
	room -= len(tables)
	for dealt := true; dealt; {
		dealt = false
		for i, t := range tables {
			if room > 0 && counts[i] < len(t.rows) {
				counts[i], room, dealt = counts[i]+1, room-1, true
			}
		}
	}
	for i, t := range tables {
		lines = append(lines, t.lines(width, 0, counts[i])...)
	}
	return lines
}

func (v *View) processNote() []line {
	switch m := &v.Moment; {
	case v.private:
		return []line{{text: "Graphs, processes and the past are private to the daemon's user; use sudo."}}
	case len(m.Processes) == 0:
		return []line{{text: "No processes were recorded for this sample."}}
	case v.pane == processesPane && m.UsualFrom != "":
		return []line{{text: "Usual is the median for " + m.UsualFrom + "; - is seldom among the heaviest."}}
	}
	return nil
}

func (v *View) header() []line {
	m := &v.Moment
	age := units.FormatDuration(max(0, v.now().Sub(m.Time)).Truncate(time.Second)) + " ago"
	when := line{text: m.Time.Local().Format("Mon 2006-01-02 15:04:05 MST") + ", "}
	switch {
	case !v.live:
		when.text += age
	case v.status.Fresh:
		when.text += "live"
	default:
		when.text, when.tone = when.text+age+": the daemon is not running", odd
	}
	if v.order != byStrangeness {
		when.text += "; by " + v.order.String()
	}
	if v.filter != "" {
		when.text += "; only " + v.filter
	}
	lines := []line{when, v.verdict()}
	for _, n := range v.status.Notices {
		if v.live && n.Failing && len(lines) == 2 {
			lines = append(lines, line{"FAILING " + n.Source + ": " + n.Text, odd})
		}
	}
	return lines
}

func (v *View) verdict() line {
	h := &v.Moment.Host
	switch cause := cmp.Or(h.Summary, strings.Join(h.Causes, ", ")); {
	case !v.Moment.Judged:
		return line{text: "Only values were kept for this time: it has no bands and no verdict."}
	case h.Level == feed.Anomalous:
		return line{"ANOMALOUS: " + cause, grave}
	case !h.Until.IsZero():
		return line{"Lately anomalous: " + cause, odd}
	case h.Incident != "":
		return line{"Incident " + h.Incident + " is open.", odd}
	case h.Level == feed.Normal:
		return line{text: "The host as a whole is normal."}
	}
	return line{text: "The host is still being learned."}
}

// footer is the screen's last line.
func (v *View) footer() line {
	switch {
	case v.prompt != nil:
		return line{text: v.prompt.question + string(v.prompt.answer)}
	case v.message != "":
		return line{v.message, odd}
	}
	return line{"arrows step  g go to  i incident  l live  Tab pane  / filter  ? keys  q quit", heading}
}
