package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/internal/cli"
	"homeostat/internal/plaintext"
)

func checkConfigCommand() *cobra.Command {
	var configPath string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check-config",
		Short:   "Check envd.toml, without touching the daemon",
		Example: "  envd check-config --config envd.toml && systemctl reload envd",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := envd.LoadSettings(configPath, 0)
			if err == nil {
				err = settings.CheckFiles()
			}
			if asJSON {
				return printConfigReport(cmd, err)
			}
			if err != nil {
				return cli.BadInput(err)
			}
			verdict := "is valid"
			path, exists := settings.File()
			if !exists {
				verdict = "does not exist, so the defaults apply"
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), plaintext.Safe(path), verdict)
			return err
		},
	}
	configFlag(cmd, &configPath)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func printConfigReport(cmd *cobra.Command, problems error) error {
	report := struct {
		Valid    bool     `json:"valid"`
		Problems []string `json:"problems"`
	}{problems == nil, []string{}}
	if problems != nil {
		report.Problems = strings.Split(problems.Error(), "\n")
	}
	if err := cli.PrintJSON(cmd.OutOrStdout(), report); err != nil || report.Valid {
		return err
	}
	return cli.Exit(cli.ExitUsage, nil)
}
