package top

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"homeostat/envd/lookback"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/units"
)

// pane is what fills the screen.
type pane uint8

const (
	overview pane = iota
	observablesPane
	servicesPane
	processesPane
	helpPane
)

// order is how rows are sorted. Observables, which have no common unit, are sorted only by strangeness or name.
type order uint8

const (
	byStrangeness order = iota
	byCPU
	byMemory
	byIO
	byName
	orders
)

func (o order) String() string { return [...]string{"strangeness", "CPU", "memory", "I/O", "name"}[o] }

// arrange filters and sorts rows that come strangest first.
func (v *View) arrange(t table) table {
	t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return !strings.Contains(strings.ToLower(r.name), strings.ToLower(v.filter)) })
	slices.SortStableFunc(t.rows, func(a, b row) int {
		switch v.order {
		case byStrangeness:
			return 0
		case byName:
			return cmp.Compare(a.name, b.name)
		default:
			return cmp.Compare(b.amounts[v.order-byCPU], a.amounts[v.order-byCPU])
		}
	})
	return t
}

func amount(value *float64, unit units.Unit) string {
	if value == nil {
		return "-"
	}
	return units.Format(*value, unit)
}

// state words the gravest class of an observable, which may only be held from an earlier sample.
func state(o *feed.Observable) (string, tone) {
	words, gravity, held := o.Level, -1, false
	direction := ""
	for _, class := range o.Classes {
		name, _ := feed.ParseClass(class.Name)
		if g := feed.Gravity(name.Kind); g > gravity {
			words, gravity, direction = name.Direction+" "+name.Kind, g, name.Direction
			held = !class.Until.IsZero() && name.Kind != o.Level
		}
	}
	switch {
	case gravity < feed.Gravity(feed.Dev2):
		return feed.LevelText(o.Direction, o.Level), plain
	case held:
		return "was " + words, plain
	case gravity < feed.Gravity(feed.Anomalous) || gravity == feed.Gravity(feed.Anomalous) && o.Harmless.Has(direction):
		return words, odd
	}
	return words, grave
}

// idle is true for an observable that is zero, as it should be, and has nothing to say.
func idle(o *feed.Observable) bool {
	return o.Dormant() || o.Strangeness() == 0 && amount(o.Value, "") == "0" && (o.Expected == nil || amount(o.Expected, "") == "0")
}

func (v *View) observables(graphColumns int, reasons bool) table {
	t := table{columns: []column{
		{title: "OBSERVABLE", usual: 18, least: 18}, {title: "VALUE", usual: 10, number: true}, {title: " EXPECTED", usual: 20, least: 12},
		{title: "LAST " + units.FormatDuration(v.graphSpan(graphColumns))}, {title: "STATE", least: 18},
	}}
	for i := range v.Moment.Observables {
		o := &v.Moment.Observables[i].Observable
		if v.filter == "" && (idle(o) || v.pane == overview && o.Kind.Workload() && o.Strangeness() == 0) {
			continue
		}
		expected := amount(o.Expected, o.Unit)
		if o.Stddev != nil && !reasons && (o.Unit == units.Bytes || o.Unit == units.BytesPerSecond) {
			expected += " ± " + brief(o.Stddev, o.Unit)
		} else if o.Stddev != nil {
			expected += " ± " + amount(o.Stddev, o.Unit)
		}
		words, tone := state(o)
		if reasons && o.Reason != "" {
			words += ": " + o.Reason
		}
		cells := []string{o.Name, amount(o.Value, o.Unit), " " + expected, graph(v.charts[o.Name], v.Moment.Time, graphColumns), words}
		t.rows = append(t.rows, row{cells: cells, tone: tone, name: o.Name})
	}
	return v.arrange(t)
}

// usageColumns set each of CPU, memory and I/O beside what is usual.
func usageColumns() (columns []column) {
	for _, title := range []string{"CPU", "MEMORY", "I/O"} {
		columns = append(columns, column{title: " " + title, usual: 6, number: true}, column{title: "usual", number: true})
	}
	return columns
}

// brief writes an amount in few cells, as 1.5G for gibibytes, with or without "a second".
func brief(value *float64, unit units.Unit) string {
	if value != nil && unit == units.Percent && *value < 100 {
		return strconv.FormatFloat(max(0, *value), 'f', 1, 64) + "%"
	}
	return strings.NewReplacer(" B", "", "iB", "", " ", "", "/s", "").Replace(amount(value, unit))
}

func (v *View) services(graphColumns int) table {
	t := table{columns: slices.Concat([]column{{title: "SERVICE", usual: 15, least: 12}}, usageColumns(), []column{{title: " STATE", least: 16}})}
	if graphColumns > 0 {
		t.columns = slices.Insert(t.columns, len(t.columns)-1, column{title: "CPU, LAST " + units.FormatDuration(v.graphSpan(graphColumns))})
	}
	byName := make(map[string]feed.Observable, len(v.Moment.Observables))
	for _, o := range v.Moment.Observables {
		byName[o.Name] = o.Observable
	}
	for _, s := range v.Moment.Services {
		r := row{cells: []string{s.Name}, name: s.Name}
		for i, family := range []string{series.ServiceCPU, series.ServiceMemory, series.ServiceIO} {
			o := byName[s.Observables[family]]
			if r.cells = append(r.cells, " "+brief(o.Value, o.Unit), brief(o.Expected, o.Unit)); o.Value != nil {
				r.amounts[i] = *o.Value
			}
		}
		if graphColumns > 0 {
			r.cells = append(r.cells, graph(v.charts[s.Observables[series.ServiceCPU]], v.Moment.Time, graphColumns))
		}
		words := "running"
		if up := byName[s.Observables[series.ServiceUp]].Value; up != nil && *up == 0 {
			words = "not running"
		}
		if strange, tone := state(new(byName[s.Strangest])); tone != plain {
			if r.tone = tone; words == "running" {
				words = familyOf(s, s.Strangest) + " " + strange
			}
		}
		r.cells = append(r.cells, " "+words)
		t.rows = append(t.rows, r)
	}
	// Those that are not strange are the more telling the busier they are.
	slices.SortStableFunc(t.rows, func(a, b row) int {
		if a.tone == plain && b.tone == plain {
			return cmp.Compare(b.amounts[0], a.amounts[0])
		}
		return cmp.Compare(min(b.tone, odd), min(a.tone, odd))
	})
	return v.arrange(t)
}

func familyOf(s lookback.Service, observable string) string {
	for family, name := range s.Observables {
		if name == observable {
			return strings.TrimPrefix(family, "svc_")
		}
	}
	return observable
}

func (v *View) processes(pids bool) table {
	t := table{columns: slices.Concat([]column{{title: "COMMAND", usual: 15, least: 12}, {title: "USER", least: 6}, {title: "SERVICE", least: 8}, {title: "N", number: true}}, usageColumns())}
	if pids {
		t.columns = append(t.columns, column{title: " PID", number: true})
	}
	for _, p := range v.Moment.Processes {
		r := row{
			cells: []string{p.Command, p.User, cmp.Or(p.Service, "-"), strconv.Itoa(p.Count)},
			name:  p.Command + " " + p.User + " " + p.Service, amounts: [3]float64{p.CPU, p.Memory, p.IO},
		}
		var usual [3]*float64
		if p.Usual != nil {
			usual = [3]*float64{&p.Usual.CPU, &p.Usual.Memory, &p.Usual.IO}
		}
		for i, unit := range []units.Unit{units.Percent, units.Bytes, units.BytesPerSecond} {
			r.cells = append(r.cells, " "+brief(&r.amounts[i], unit), brief(usual[i], unit))
		}
		if pids {
			r.cells = append(r.cells, " "+strconv.Itoa(p.PID))
		}
		if p.Excess > 0 {
			r.tone = odd
		}
		t.rows = append(t.rows, r)
	}
	return v.arrange(t)
}
