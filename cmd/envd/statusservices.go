package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/units"
)

// mostInTrouble keeps status to one screen when many services fail together.
const mostInTrouble = 8

// workload is a service or a scraped job.
type workload struct {
	label string
	// observables are ordered strangest first.
	observables []feed.Observable
}

// workloadsOf returns those of one kind: first those in trouble, strangest first, and then the rest by label.
func workloadsOf(s query.Status, kind series.Kind) (all []*workload, troubled int) {
	byLabel := map[string]*workload{}
	for _, o := range s.Observables {
		if o.Kind == kind {
			if byLabel[o.Label] == nil {
				byLabel[o.Label] = &workload{label: o.Label}
				all = append(all, byLabel[o.Label])
			}
			byLabel[o.Label].observables = append(byLabel[o.Label].observables, o)
		}
	}
	order := func(w *workload) string {
		if w.trouble() != nil {
			return ""
		}
		return w.label
	}
	slices.SortStableFunc(all, func(a, b *workload) int { return cmp.Compare(order(a), order(b)) })
	return all, count(all, func(w *workload) bool { return w.trouble() != nil })
}

// inTrouble is true for an observable that is past a limit, running out, or lately anomalous in a way that matters.
func inTrouble(o feed.Observable) bool {
	limit, _ := find(o, feed.Limit)
	anomaly, _ := find(o, feed.Anomalous)
	return limit != "" || o.TimeLeft != nil || anomaly != "" && !o.Harmless.Has(anomaly)
}

// trouble returns its gravest observable that is in trouble, or nil.
func (w *workload) trouble() *feed.Observable {
	if i := slices.IndexFunc(w.observables, inTrouble); i >= 0 {
		return &w.observables[i]
	}
	return nil
}

// of returns its observable of one family, which has no value if there is none.
func (w *workload) of(family string) feed.Observable {
	if i := slices.IndexFunc(w.observables, func(o feed.Observable) bool { return o.Name == family+"_"+w.label }); i >= 0 {
		return w.observables[i]
	}
	return feed.Observable{}
}

func (w *workload) down() bool {
	up := w.of(series.ServiceUp).Value
	return up != nil && *up == 0
}

// writeWorkloads sums up services and scrapes, with a line for each that is in trouble.
func writeWorkloads(out io.Writer, s query.Status, colour bool) {
	services, troubledServices := workloadsOf(s, series.Service)
	jobs, troubledJobs := workloadsOf(s, series.Job)
	if len(services)+len(jobs) > 0 {
		fmt.Fprintln(out)
	}
	if len(services) > 0 {
		down := count(services, (*workload).down)
		fmt.Fprintf(out, "Services: %d running, %d not, %d in trouble; --services lists them.\n", len(services)-down, down, troubledServices)
	}
	if len(jobs) > 0 {
		fmt.Fprintf(out, "Scrapes: %d, %d in trouble; --all shows their observables.\n", len(jobs), troubledJobs)
	}
	var worst []feed.Observable
	for _, w := range slices.Concat(services[:troubledServices], jobs[:troubledJobs]) {
		worst = append(worst, *w.trouble())
	}
	if len(worst) > 0 {
		writeTable(out, worst[:min(len(worst), mostInTrouble)], s, colour)
	}
}

// formatServices gives a line for every service.
func formatServices(s query.Status, colour bool) string {
	var out strings.Builder
	fmt.Fprintln(&out, headline(s))
	services, _ := workloadsOf(s, series.Service)
	if len(services) == 0 {
		return out.String() + "No service has been found.\n"
	}
	rows := []row{{text: "SERVICE\tCPU\tMEMORY\tDISK I/O\tTASKS\tFDS\tSTARTS\tSTATE"}}
	for _, w := range services {
		cells, paint, words := []string{w.label}, "", "running"
		for _, family := range []string{series.ServiceCPU, series.ServiceMemory, series.ServiceIO, series.ServiceTasks, series.ServiceFDs, series.ServiceRestarts} {
			if o := w.of(family); o.Value != nil {
				cells = append(cells, units.Format(*o.Value, o.Unit))
			} else {
				cells = append(cells, "-")
			}
		}
		if w.down() {
			words = "not running"
		}
		if o := w.trouble(); o != nil {
			paint, words = red, words+"; "+o.Name+" "+state(*o, s.Time)
		}
		rows = append(rows, rowOf(paint, append(cells, words)...))
	}
	fmt.Fprintln(&out)
	writeRows(&out, rows, colour)
	return out.String()
}

func count[T any](all []T, matches func(T) bool) (n int) {
	for _, each := range all {
		if matches(each) {
			n++
		}
	}
	return n
}
