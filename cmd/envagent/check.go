package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/internal/cli"
	"homeostat/internal/plaintext"
)

type checkReport struct {
	File   string          `json:"file"`
	OK     bool            `json:"ok"`
	Errors []agent.Mistake `json:"errors"`
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check --syntax-only -f FILE",
		Short: "Check the syntax of a cfengine 2 policy, without running it",
		Long: `Check the syntax of one cfengine 2 policy file, without reading its imports or running anything.
Exits 0 if the syntax is right, and 2 if not. Only syntax checking exists so far.`,
		Example: `  envagent check --syntax-only -f cfagent.conf
  envagent check --syntax-only -f cfagent.conf --json | jq -r '.errors[].line'`,
		Args: cobra.NoArgs,
	}
	file := cmd.Flags().StringP("file", "f", "", "the policy `file`")
	syntaxOnly := cmd.Flags().Bool("syntax-only", false, "parse this one file, and check nothing else")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*syntaxOnly {
			return cli.BadInput(errors.New("only syntax checking exists so far; add --syntax-only"))
		}
		if *file == "" {
			return cli.BadInput(errors.New("name the policy with -f FILE"))
		}
		mistakes, err := agent.CheckSyntax(*file)
		if err != nil {
			return cli.BadInput(err)
		}
		report := checkReport{*file, len(mistakes) == 0, mistakes}
		if err := report.print(cmd, *asJSON); err != nil || report.OK {
			return err
		}
		return cli.Exit(cli.ExitUsage, nil)
	}
	return cmd
}

func (r checkReport) print(cmd *cobra.Command, asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(cmd.OutOrStdout(), r)
	}
	for _, mistake := range r.Errors {
		cmd.PrintErrln(mistake)
	}
	if !r.OK {
		return nil
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: the syntax is right\n", plaintext.Safe(r.File))
	return err
}
