package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/config"
	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

type silenceFlags struct {
	length         units.Duration
	wanted         query.Silence
	cancel, config string
	list, asJSON   bool
}

func silenceCommand(stateDir *string) *cobra.Command {
	var f silenceFlags
	cmd := &cobra.Command{
		Use:   "silence [OBSERVABLE...] (--for DURATION | -- COMMAND...)",
		Short: "Stop alerts for a time, or while a command runs",
		Long: `Stop alerts for the named observables or globs, or for the whole host. Classes are still set.
It works whether or not the daemon is running. With a command, the exit code is the command's.`,
		Example: `  envd silence --for 2h
  envd silence --for 1d --pause-learning 'diskfree*'
  envd silence cpu 'io_*' -- /usr/local/bin/reindex
  envd silence --list
  envd silence --cancel k3x7qa`,
		RunE: func(cmd *cobra.Command, args []string) error {
			dirs, err := statedir.Resolve(*stateDir)
			if err != nil {
				return cli.BadInput(err)
			}
			return markMistake(f.run(cmd, query.Silences{Dirs: dirs}, args))
		},
	}
	cmd.Flags().Var(&f.length, "for", "how long, such as 45m or 2d")
	cmd.Flags().BoolVar(&f.wanted.PauseLearning, "pause-learning", false, "do not learn from these observables meanwhile")
	cmd.Flags().StringVar(&f.wanted.Reason, "reason", "", "why, for whoever lists silences")
	cmd.Flags().BoolVar(&f.list, "list", false, "list silences, acknowledgements and maintenance windows")
	cmd.Flags().StringVar(&f.cancel, "cancel", "", "end the silence with this `ID`")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the result as JSON")
	configFlag(cmd, &f.config)
	cmd.MarkFlagsMutuallyExclusive("for", "list", "cancel")
	return cmd
}

// markMistake has an error that is the caller's exit 2.
func markMistake(err error) error {
	if _, mistake := errors.AsType[query.InputError](err); mistake {
		return cli.BadInput(err)
	}
	return err
}

func (f *silenceFlags) run(cmd *cobra.Command, silences query.Silences, args []string) error {
	now := time.Now()
	f.wanted.Since, f.wanted.Observables = now, args
	switch dash := cmd.ArgsLenAtDash(); {
	case (f.list || f.cancel != "") && len(args) > 0:
		return cli.BadInput(errors.New("--list and --cancel take no observables or command"))
	case f.list:
		return f.printList(cmd, silences, now)
	case f.cancel != "":
		if err := silences.Cancel(f.cancel); err != nil {
			return err
		}
		return printReport(cmd, f.asJSON, map[string]string{"cancelled": f.cancel}, "Cancelled.\n")
	case cmd.Flags().Changed("for") && f.length <= 0:
		return cli.BadInput(errors.New("--for must be more than zero, as in --for 2h; --cancel ends a silence"))
	case dash >= 0 && dash < len(args) && f.length == 0:
		f.wanted.Observables, f.wanted.Job = args[:dash], filepath.Base(args[dash])
		return runSilenced(cmd, silences, f.wanted, args[dash:])
	case dash >= 0 || f.length == 0:
		return cli.BadInput(errors.New("give either --for 2h, or -- and a command; --list shows what is silenced"))
	}
	f.wanted.Until = now.Add(time.Duration(f.length))
	added, _, err := silences.Add(f.wanted)
	if err != nil {
		return err
	}
	return printReport(cmd, f.asJSON, added, describeSilence(added))
}

func (f *silenceFlags) printList(cmd *cobra.Command, silences query.Silences, now time.Time) error {
	settings, err := config.Load(config.Flags{Path: f.config})
	if err != nil {
		return cli.BadInput(err)
	}
	list, listErr := silences.List(now)
	if listErr != nil && len(list) == 0 {
		return listErr
	}
	windows, text := query.Windows(settings, now), ""
	for _, s := range list {
		text += describeSilence(s)
	}
	for _, w := range windows {
		state := "closed now"
		if w.Open {
			state = "open now"
		}
		text += plaintext.Safe(fmt.Sprintf("window  %s when %s, %s", describeScope(w.Observables, w.PauseLearning), w.When, state)) + "\n"
	}
	report := map[string]any{"silences": list, "windows": windows}
	return errors.Join(printReport(cmd, f.asJSON, report, cmp.Or(text, "Nothing is silenced.\n")), listErr)
}

func describeScope(observables []string, paused bool) string {
	text := "no alerts"
	if paused {
		text += " or learning"
	}
	return text + " for " + cmp.Or(strings.Join(observables, ", "), "the whole host")
}

func describeSilence(s query.Silence) string {
	text := describeScope(s.Observables, s.PauseLearning)
	switch {
	case s.Incident != "":
		text = "no reminders for incident " + s.Incident
	case s.Job != "":
		text += " while " + s.Job + " runs"
	default:
		text += " until " + localTime(s.Until)
	}
	if s.Reason != "" {
		text += " (" + s.Reason + ")"
	}
	return plaintext.Safe(s.ID+"  "+text) + "\n"
}
