package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/internal/cli"
	"homeostat/internal/plaintext"
)

func checkConfigCommand() *cobra.Command {
	var configPath string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check-config [FILE]",
		Short:   "Check envd.toml, without touching the daemon",
		Example: "  envd check-config && systemctl reload envd\n  envd check-config draft.toml",
		Args:    cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if configPath != "" {
					return cli.BadInput(errors.New("give FILE or --config, not both"))
				}
				configPath = args[0]
			}
			settings, err := envd.LoadSettings(configPath, 0)
			var warnings error
			if err == nil {
				warnings, err = settings.Check(cmd.Context())
			}
			for _, warning := range envd.SettingsErrors(warnings) {
				cmd.PrintErrln("warning:", plaintext.Safe(warning.Error()))
			}
			if asJSON {
				return printConfigReport(cmd, warnings, err)
			}
			if err != nil {
				return cli.BadInput(err)
			}
			verdict := "is valid"
			path, exists := settings.File()
			if !exists {
				verdict = "does not exist, so the defaults apply"
			} else if warnings != nil {
				verdict = "is valid, with " + counted(len(envd.SettingsErrors(warnings)), "warning")
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), plaintext.Safe(path), verdict)
			return err
		},
	}
	configFlag(cmd, &configPath)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func printConfigReport(cmd *cobra.Command, warnings, problems error) error {
	report := struct {
		OK       bool                 `json:"ok"`
		Errors   []envd.SettingsError `json:"errors"`
		Warnings []envd.SettingsError `json:"warnings"`
	}{problems == nil, envd.SettingsErrors(problems), envd.SettingsErrors(warnings)}
	if err := cli.PrintJSON(cmd.OutOrStdout(), report); err != nil || report.OK {
		return err
	}
	return cli.Exit(cli.ExitUsage, nil)
}
