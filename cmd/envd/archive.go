package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/config"
	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/moment"
)

// archiveFlags are the flags of every command that reaches history or models.
type archiveFlags struct {
	stateDir *string
	config   string
	// chosen are the settings that were read from it, once use has begun. They are nil if it was not given.
	chosen *config.Config
	// create makes the state folder if there is none.
	create bool
}

func addArchiveFlags(cmd *cobra.Command, stateDir *string) *archiveFlags {
	f := &archiveFlags{stateDir: stateDir}
	cmd.Flags().StringVar(&f.config, "config", "", "settings `file` to use if the daemon is not running (default as for run)")
	return f
}

// use opens the archive for the length of one job. Read the user's files first: with the daemon
// down, root becomes the owner of the state folder.
func (f *archiveFlags) use(cmd *cobra.Command, job func(*query.Archive) error) error {
	settings, settingsErr := config.Load(config.Flags{Path: f.config})
	dirs, err := statedir.Resolve(*f.stateDir)
	if err := errors.Join(settingsErr, err); err != nil {
		return cli.BadInput(err)
	}
	if f.config != "" {
		f.chosen = settings
	}
	archive, err := query.Open(cmd.Context(), query.Options{
		Dirs: dirs, Config: settings, Create: f.create,
		Logf: func(format string, args ...any) { cli.Warnf(cmd, format, args...) },
	})
	if err != nil {
		return err
	}
	return markMistake(errors.Join(job(archive), archive.Close()))
}

// rangeFlags are --from and --to.
type rangeFlags struct{ from, to moment.Flag }

func addRangeFlags(cmd *cobra.Command) *rangeFlags {
	f := &rangeFlags{}
	cmd.Flags().Var(&f.from, "from", "start, such as "+moment.Examples)
	cmd.Flags().Var(&f.to, "to", "end, which is itself left out")
	return f
}

func (f *rangeFlags) within() query.Range { return query.Range{From: f.from.Time, To: f.to.Time} }

// localTime writes a time as --from reads it.
func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// relearning says when a change to history or the journal takes effect.
func relearning(a *query.Archive) string {
	if a.Live() {
		return "The daemon is relearning in the background; `envd status` shows when it is done."
	}
	return "The daemon will relearn when it next starts."
}

// printReport writes the report as JSON, or else its text for people.
func printReport(cmd *cobra.Command, asJSON bool, report any, text string) error {
	if asJSON {
		return cli.PrintJSON(cmd.OutOrStdout(), report)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}
