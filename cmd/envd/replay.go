package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"homeostat/datasets"
	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/learn"
)

func replayCommand() *cobra.Command {
	var format, plot string
	var asJSON, asHost bool
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Judge a history file as the daemon would have, without touching any state",
		Long: `Judge a history file as the daemon would have, without touching any state.

FILE, or - for standard input, is CSV or TSV, a Grafana export, JSON from Prometheus or Graphite,
or the output of sadf -d, rrdtool fetch or rrdtool xport, gzipped or not.
The week is counted in the zone that --timezone gives.`,
		Example: `  envd replay requests.csv --plot requests.png
  envd replay --host server.csv    # its incidents, each with its likely cause
  envd replay --counter node_network_receive_bytes_total --format csv range.json.gz
  sadf -d /var/log/sysstat/sa01 -- -u | envd replay --series 'CPU[all]/%user' --min-change 20 -`,
		Args: cli.Args(1, 1),
	}
	reading, learning := addReadFlags(cmd), addLearnFlags(cmd)
	cmd.Flags().StringVar(&format, "format", "text", "text lists the incidents; csv and json give every sample's verdict")
	cli.Choices(cmd, "format", "text", "csv", "json")
	cmd.Flags().BoolVar(&asJSON, "json", false, "the same as --format json")
	cmd.Flags().BoolVar(&asHost, "host", false, "judge all the series together, as one host")
	cmd.Flags().StringVar(&plot, "plot", "", "also draw the series and their incidents in this .png or .svg `file`")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if asJSON {
			format = "json"
		}
		if !slices.Contains([]string{"text", "csv", "json"}, format) {
			return cli.BadInput(fmt.Errorf("--format is text, csv or json, not %q", format))
		}
		picture, err := plotFormat(plot)
		if err != nil {
			return err
		}
		zone, err := reading.zone()
		if err != nil {
			return err
		}
		settings, err := learning.settings(zone)
		if err != nil {
			return err
		}
		file, err := reading.read(cmd, args[0], nil)
		if err != nil {
			return err
		}
		for _, note := range file.Notes {
			cli.Warnf(cmd, "%s", note)
		}
		replay := query.Replay{Settings: settings}
		if plot != "" {
			if err := plotReplay(plot, picture, args[0], file.Series, replay); err != nil {
				return err
			}
		}
		if asHost {
			return printHost(cmd.OutOrStdout(), format, file.Series, replay)
		}
		switch format {
		case "csv":
			return datasets.WriteVerdictsCSV(cmd.OutOrStdout(), file.Series, replay.Verdicts)
		case "json":
			return datasets.WriteVerdictsJSON(cmd.OutOrStdout(), file.Series, replay.Verdicts)
		}
		return printAlarms(cmd.OutOrStdout(), file.Series, replay)
	}
	return cmd
}

// learnFlags are the learner's settings, for the commands that make a model of their own.
type learnFlags struct {
	sensitivity, minChange float64
	memory                 units.Duration
	direction              string
	holidays               []string
}

func addLearnFlags(cmd *cobra.Command) *learnFlags {
	f, flags := &learnFlags{memory: units.Duration(learn.DefaultMemory)}, cmd.Flags()
	flags.Float64Var(&f.sensitivity, "sensitivity", 1, "from 0.1 to 10; at 2, what is half as strange is anomalous")
	flags.Var(&f.memory, "memory", "half-life of the weekly averages, a day or more")
	flags.Float64Var(&f.minChange, "min-change", 0, "smallest departure that may be anomalous, in the series' unit")
	flags.StringVar(&f.direction, "direction", "both", "which side may be anomalous: high, low or both")
	cli.Choices(cmd, "direction", "high", "low", "both")
	flags.StringSliceVar(&f.holidays, "holidays", nil, "`dates` to judge as Sundays, as in 2027-01-01,2027-12-25")
	return f
}

func (f *learnFlags) settings(zone *time.Location) (learn.Settings, error) {
	direction, known := map[string]learn.Direction{"both": 0, "high": learn.High, "low": learn.Low}[f.direction]
	s := learn.Settings{Sensitivity: f.sensitivity, Memory: time.Duration(f.memory), MinChange: f.minChange, Direction: direction, Zone: zone}
	switch {
	case !known:
		return s, cli.BadInput(fmt.Errorf("--direction is high, low or both, not %q", f.direction))
	case math.IsNaN(s.Sensitivity) || s.Sensitivity < 0.1 || s.Sensitivity > 10:
		return s, cli.BadInput(errors.New("--sensitivity is from 0.1 to 10"))
	case math.IsNaN(s.MinChange) || s.MinChange < 0:
		return s, cli.BadInput(errors.New("--min-change is zero or more"))
	case s.Memory < 24*time.Hour:
		return s, cli.BadInput(errors.New("--memory is a day or more, as in 14d"))
	}
	for _, text := range f.holidays {
		date, err := time.Parse(time.DateOnly, text)
		if err != nil {
			return s, cli.BadInput(fmt.Errorf("--holidays: %q is not a date such as 2027-12-25", text))
		}
		s.Holidays = append(s.Holidays, learn.Date{Year: date.Year(), Month: date.Month(), Day: date.Day()})
	}
	return s, nil
}

func printAlarms(w io.Writer, series []datasets.Series, replay query.Replay) error {
	var all []query.Alarm
	var samples, unjudged int
	first, last := series[0].Times[0], series[0].Times[0]
	for _, s := range series {
		alarms, learning := replay.Alarms(s)
		all = append(all, alarms...)
		samples, unjudged = samples+len(s.Times), unjudged+learning
		first, last = min(first, s.Times[0]), max(last, s.Times[len(s.Times)-1])
	}
	slices.SortStableFunc(all, func(a, b query.Alarm) int { return a.From.Compare(b.From) })
	when := func(t time.Time) string { return t.In(replay.Settings.Zone).Format("Mon 2006-01-02 15:04") }
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(all) > 0 {
		fmt.Fprintln(table, "WHEN\tFOR\tSERIES\tDIRECTION\tPEAK\tEXPECTED\tWHY")
	}
	for _, e := range all {
		length := "1 sample"
		if e.To.After(e.From) {
			length = units.FormatDuration(e.To.Sub(e.From))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", when(e.From), length, plaintext.Safe(e.Series), e.Peak.Direction,
			units.Format(e.Peak.Value, units.Number), units.Format(e.Peak.Expected, units.Number), e.Reason)
	}
	end := time.UnixMilli(last).In(replay.Settings.Zone)
	fmt.Fprintf(table, "Incidents: %d. Series: %d. Samples: %d, of which %d came too early to judge. From %s to %s %s.\n",
		len(all), len(series), samples, unjudged, when(time.UnixMilli(first)), when(end), end.Format("MST"))
	return table.Flush()
}

func printHost(w io.Writer, format string, all []datasets.Series, replay query.Replay) error {
	if format != "text" {
		return datasets.WriteHostVerdicts(w, format == "json", replay.Host(all, evidence.MaxConcerns))
	}
	incidents := replay.Incidents(all)
	rows := [][]string{{"WHEN", "FOR", "WHAT", "LIKELY CAUSE"}}
	for _, i := range incidents {
		rows = append(rows, []string{i.Start.In(replay.Settings.Zone).Format("Mon 2006-01-02 15:04"), lasted(i.Duration(), i.End, false), i.Story(), i.Summary})
	}
	if len(incidents) == 0 {
		rows = nil
	}
	_, err := fmt.Fprintf(w, "%sIncidents: %d. Series: %d.\n", aligned(rows), len(incidents), len(all))
	return err
}
