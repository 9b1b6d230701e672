package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

func checkCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Find the mistakes in a policy, without running it",
		Long: `Find the mistakes in a cfengine 2 policy and its imports, under every guard. Nothing is executed.
It also finds rules that fight each other, and rules that can never run.
A cfservd.conf, a hub.conf, or a file with no rules but admit and deny, is checked as envagent serve reads it.
Exits 2 if there are errors, 1 if rules fight, and otherwise 0, even if there are warnings.`,
		Example: `  envagent check cfagent.conf
  envagent check -f cfagent.conf -D webserver
  envagent check -f cfagent.conf --graph | dot -Tsvg >order.svg
  envagent check --syntax-only -f cf.web --json | jq -r '.errors[].line'`,
		Args: cli.Args(0, 1),
	}
	o := agent.CheckOptions{Server: fleet.CheckServer, Warn: func(message string) { cli.Warnf(cmd, "warning: %s", message) }}
	cmd.Flags().StringVarP(&o.Policy, "file", "f", "", policyFlagUsage)
	cmd.Flags().BoolVar(&o.SyntaxOnly, "syntax-only", false, "parse this one file, and check nothing else")
	cmd.Flags().BoolVar(&o.Graph, "graph", false, "print which rules wait for which, in Graphviz's DOT")
	cmd.MarkFlagsMutuallyExclusive("graph", "syntax-only")
	classFlags(cmd, &o.Defined, &o.Negated)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 1 {
			if cmd.Flags().Changed("file") || args[0] == "" {
				return cli.BadInput(errors.New("name one policy, as FILE or with -f"))
			}
			o.Policy = args[0]
		}
		if !o.SyntaxOnly {
			if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
				return cli.BadInput(err)
			}
		}
		report, err := agent.Check(o)
		if err != nil {
			return cli.BadInput(err)
		}
		if *asJSON {
			err = cli.PrintJSON(cmd.OutOrStdout(), report)
		} else {
			err = printCheck(cmd, report, o.SyntaxOnly)
		}
		if err == nil && len(report.Fights) > 0 {
			return cli.Exit(cli.ExitFailure, nil)
		}
		if err != nil || report.OK {
			return err
		}
		return cli.Exit(cli.ExitUsage, nil)
	}
	return cmd
}

func printCheck(cmd *cobra.Command, report agent.CheckReport, syntaxOnly bool) error {
	for _, mistake := range slices.Concat(report.Warnings, report.Errors) {
		cmd.PrintErrln(mistake)
	}
	for _, fight := range report.Fights {
		cmd.PrintErrln(fight)
	}
	if report.Graph != "" {
		_, err := fmt.Fprint(cmd.OutOrStdout(), report.Graph)
		return err
	}
	summary := "the policy is valid"
	switch n := len(report.Warnings); {
	case !report.OK:
		return nil
	case syntaxOnly:
		summary = "the syntax is right"
	case len(report.Fights) == 1:
		summary = "1 pair of rules fights"
	case len(report.Fights) > 1:
		summary = fmt.Sprintf("%d pairs of rules fight", len(report.Fights))
	case n == 1:
		summary += ", with 1 warning"
	case n > 1:
		summary += fmt.Sprintf(", with %d warnings", n)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", plaintext.Safe(report.File), summary)
	return err
}
