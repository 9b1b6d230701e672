package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"homeostat/envd/config"
	"homeostat/internal/cli"
	"homeostat/internal/text/plaintext"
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
			settings, err := config.Load(config.Flags{Path: configPath})
			var warnings error
			if err == nil {
				warnings, err = settings.Check(cmd.Context())
			}
			for _, warning := range config.SettingsErrors(warnings) {
				cmd.PrintErrln("warning:", plaintext.Safe(warning.Error()))
			}
			if asJSON {
				return printConfigReport(cmd, warnings, err)
			}
			if err != nil {
				return cli.BadInput(err)
			}
			verdict := "is valid"
			if settings.Path == "" {
				verdict = "does not exist, so the defaults apply"
			} else if warnings != nil {
				verdict = "is valid, with " + counted(len(config.SettingsErrors(warnings)), "warning")
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), plaintext.Safe(settings.File()), verdict)
			return err
		},
	}
	configFlag(cmd, &configPath)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func printConfigReport(cmd *cobra.Command, warnings, problems error) error {
	report := struct {
		OK       bool                   `json:"ok"`
		Errors   []config.SettingsError `json:"errors"`
		Warnings []config.SettingsError `json:"warnings"`
	}{problems == nil, config.SettingsErrors(problems), config.SettingsErrors(warnings)}
	if err := cli.PrintJSON(cmd.OutOrStdout(), report); err != nil || report.OK {
		return err
	}
	return cli.Exit(cli.ExitUsage, nil)
}
