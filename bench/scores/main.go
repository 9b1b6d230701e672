// Scores prints the tables of docs/learning.md. It builds envd, once as it is and once without each
// mechanism, and runs `envd eval` on public labelled data. It also chooses parameters by leaving one
// host out. Run it from the project's root.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/datasets"
)

// A table shows some figures for the learner as it is, and then without each of some mechanisms.
type table struct {
	name      string
	columns   []column
	ablations []variant
	// choices, if set, are a grid of parameters. The table then shows how those chosen on other hosts do on each.
	choices string
}

type column struct {
	title string
	// set is a folder below the data's.
	set    string
	format string
	figure func(*datasets.Evaluation) float64
}

func tables() []table {
	eventF1 := func(e *datasets.Evaluation) float64 { return e.EventF1 }
	series := table{name: "series", columns: []column{
		{"NAB", "nab", "%.1f", func(e *datasets.Evaluation) float64 { return e.NABStandard }},
		{"KPI event F1", "kpi", "%.2f", eventF1},
		{"KPI false a week", "kpi", "%.2f", func(e *datasets.Evaluation) float64 { return e.FalsePerWeek }},
		{"KPI % at dev2", "kpi", "%.1f", func(e *datasets.Evaluation) float64 { return e.Dev2Percent }},
		{"KPI % at dev3", "kpi", "%.1f", func(e *datasets.Evaluation) float64 { return e.Dev3Percent }},
		{"Microsoft event F1", "microsoft", "%.2f", eventF1},
	}, ablations: []variant{
		{"Without the jump view", "jumpTimes=1e9"},
		{"Without the floor from the range", "rangeFloor=0 stillFloor=0"},
	}}
	hosts := table{name: "hosts", ablations: []variant{
		{"Without the change view", "changeGap=1e9"},
		{"Without the spike view", "spikeGap=1e9"},
		{"Without the shift and unrest views", "shiftGap=1e9 unrestGap=1e9"},
	}}
	for _, set := range []string{"asd", "smd"} {
		hosts.columns = append(hosts.columns,
			column{set + " event F1", "hosts/" + set, "%.2f", eventF1},
			column{"mail F1", "hosts/" + set, "%.2f", func(e *datasets.Evaluation) float64 { return e.MailF1 }},
			column{"false mails a week", "hosts/" + set, "%.2f", func(e *datasets.Evaluation) float64 { return e.FalseMailsPerWeek }},
			column{"average precision", "hosts/" + set, "%.2f", func(e *datasets.Evaluation) float64 { return e.AveragePrecision }})
	}
	heldOut := table{name: "held-out", columns: hosts.columns, choices: "spikeGap=0.4,0.55,0.7 rarityWeight=0.0,1.0"}
	hosts.columns = append(hosts.columns, column{"shops first cause", "hosts/shops", "%.2f", func(e *datasets.Evaluation) float64 { return e.FirstCause }})
	return []table{series, hosts, heldOut}
}

func main() {
	data := flag.String("data", "", "the `folder` of labelled data; docs/learning.md gives its layout")
	only := flag.String("table", "", "print only this table: series, hosts or held-out")
	try := flag.String("try", "", "try each combination of these `parameters`, such as 'rangeFloor=0.01 jumpTimes=3,4'")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *data, *only, *try)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "scores:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, data, only, try string) error {
	chosen := slices.DeleteFunc(tables(), func(t table) bool { return only != "" && t.name != only })
	if data == "" || len(chosen) == 0 {
		return errors.New("usage: make scores DATA=folder [ARGS='-table series|hosts|held-out']")
	}
	work, err := os.MkdirTemp("", "scores")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	for _, t := range chosen {
		fmt.Print("| |")
		for _, c := range t.columns {
			fmt.Printf(" %s |", c.title)
		}
		fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(t.columns)))
		switch {
		case t.choices != "":
			err = t.printHeldOut(ctx, grid(cmp.Or(try, t.choices)), data, work)
		case try != "":
			err = t.printRows(ctx, grid(try), data, work)
		default:
			err = t.printRows(ctx, t.ablations, data, work)
		}
		if err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

// sets are the folders that the columns need.
func (t table) sets() (sets []string) {
	for _, c := range t.columns {
		sets = append(sets, c.set)
	}
	return slices.Compact(sets)
}

// printRows prints a row for the learner as it is, and one for each variant.
func (t table) printRows(ctx context.Context, variants []variant, data, work string) error {
	for _, v := range append([]variant{{name: "Homeostat"}}, variants...) {
		envd, err := v.build(ctx, work)
		if err != nil {
			return fmt.Errorf("%s: %w", v.name, err)
		}
		results := map[string]datasets.Evaluation{}
		for _, set := range t.sets() {
			if results[set], err = evaluate(ctx, envd, filepath.Join(data, set)); err != nil {
				return fmt.Errorf("%s: %w", v.name, err)
			}
		}
		t.printRow(v.name, results)
	}
	return nil
}

func (t table) printRow(name string, bySet map[string]datasets.Evaluation) {
	fmt.Printf("| %s |", name)
	for _, c := range t.columns {
		fmt.Printf(" "+c.format+" |", c.figure(new(bySet[c.set])))
	}
	fmt.Println()
}
