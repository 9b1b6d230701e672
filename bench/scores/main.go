// Scores prints the tables of docs/learning.md. It builds envd, once as it is and once without each
// mechanism, and runs `envd eval` on public labelled data. Run it from the project's root.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"homeostat/datasets"
)

// A variant is the learner with other values for some of its parameters.
type variant struct {
	name string
	// changes are NAME=VALUE, between spaces.
	changes string
}

// A table shows some figures for the learner as it is, and then without each of some mechanisms.
type table struct {
	name      string
	columns   []column
	ablations []variant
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
		{"Without the spike view", "spikeFloor=1e9"},
	}}
	for _, set := range []string{"asd", "smd"} {
		hosts.columns = append(hosts.columns,
			column{set + " event F1", "hosts/" + set, "%.2f", eventF1},
			column{"mail F1", "hosts/" + set, "%.2f", func(e *datasets.Evaluation) float64 { return e.MailF1 }},
			column{"false mails a week", "hosts/" + set, "%.2f", func(e *datasets.Evaluation) float64 { return e.FalseMailsPerWeek }},
			column{"average precision", "hosts/" + set, "%.2f", func(e *datasets.Evaluation) float64 { return e.AveragePrecision }})
	}
	hosts.columns = append(hosts.columns, column{"shops first cause", "hosts/shops", "%.2f", func(e *datasets.Evaluation) float64 { return e.FirstCause }})
	return []table{series, hosts}
}

func main() {
	data := flag.String("data", "", "the `folder` of labelled data; docs/learning.md gives its layout")
	only := flag.String("table", "", "print only this table: series or hosts")
	try := flag.String("try", "", "in place of the ablations, try these `parameters`, such as 'rangeFloor=0.01 jumpTimes=4'")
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
		return errors.New("usage: make scores DATA=folder [ARGS='-table series|hosts']")
	}
	work, err := os.MkdirTemp("", "scores")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	for _, t := range chosen {
		if try != "" {
			t.ablations = []variant{{try, try}}
		}
		fmt.Print("| |")
		for _, c := range t.columns {
			fmt.Printf(" %s |", c.title)
		}
		fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(t.columns)))
		for _, v := range append([]variant{{name: "Homeostat"}}, t.ablations...) {
			cells, err := t.row(ctx, v, data, work)
			if err != nil {
				return fmt.Errorf("%s: %w", v.name, err)
			}
			fmt.Printf("| %s | %s |\n", v.name, strings.Join(cells, " | "))
		}
		fmt.Println()
	}
	return nil
}

func (t table) row(ctx context.Context, v variant, data, work string) (cells []string, _ error) {
	envd, err := v.build(ctx, work)
	if err != nil {
		return nil, err
	}
	results := map[string]*datasets.Evaluation{}
	for _, c := range t.columns {
		if results[c.set] == nil {
			results[c.set] = new(datasets.Evaluation)
			out, err := output(ctx, envd, "eval", "--json", filepath.Join(data, c.set))
			if err == nil {
				err = json.Unmarshal(out, results[c.set])
			}
			if err != nil {
				return nil, err
			}
		}
		cells = append(cells, fmt.Sprintf(c.format, c.figure(results[c.set])))
	}
	return cells, nil
}

const parametersFile = "learn/parameters.go"

// build compiles envd in the folder work, with the variant's parameters laid over the source.
func (v variant) build(ctx context.Context, work string) (program string, _ error) {
	source, err := os.ReadFile(parametersFile)
	if err == nil {
		source, err = v.apply(source)
	}
	if err != nil {
		return "", err
	}
	program, changed, overlay := filepath.Join(work, "envd"), filepath.Join(work, "parameters.go"), filepath.Join(work, "overlay.json")
	replace, _ := json.Marshal(map[string]any{"Replace": map[string]string{parametersFile: changed}}) // Strings always encode.
	if err := errors.Join(os.WriteFile(changed, source, 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}
	_, err = output(ctx, "go", "build", "-ldflags=-s -w", "-buildvcs=false", "-overlay", overlay, "-o", program, "./cmd/envd")
	return program, err
}

func (v variant) apply(source []byte) ([]byte, error) {
	for change := range strings.FieldsSeq(v.changes) {
		name, value, _ := strings.Cut(change, "=")
		line := regexp.MustCompile(`(?m)^\t` + regexp.QuoteMeta(name) + ` += .*$`)
		if value == "" || !line.Match(source) {
			return nil, fmt.Errorf("%q is not NAME=VALUE for a constant of %s", change, parametersFile)
		}
		source = line.ReplaceAllLiteral(source, []byte("\t"+name+" = "+value))
	}
	return source, nil
}

func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	out, err := exec.CommandContext(ctx, program, args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %s", filepath.Base(program), args[0], strings.TrimSpace(string(failed.Stderr)))
	}
	return out, err
}
