package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/envd/config"
	"homeostat/internal/cli"
)

func testAlertCommand() *cobra.Command {
	var configPath string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "test-alert",
		Short: "Send a sample alert to every destination, and explain any failure",
		Example: `  envd test-alert --config envd.toml
  sudo -u homeostat envd test-alert    # with the service's own access to files`,
		Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := config.Load(config.Flags{Path: configPath})
			if err != nil {
				return cli.BadInput(err)
			}
			deliveries, err := envd.SendTestAlert(cmd.Context(), settings, time.Now())
			if err != nil {
				return markMistake(err)
			}
			text := ""
			for _, d := range deliveries {
				if len(d.Recipients) > 0 {
					text += fmt.Sprintf("%s: accepted for %s\n", d.Destination, strings.Join(d.Recipients, ", "))
				} else if d.Error == "" {
					text += d.Destination + ": accepted\n"
				}
				if d.Error != "" {
					err = errors.Join(err, fmt.Errorf("%s: %s", d.Destination, d.Error))
				}
			}
			return errors.Join(printReport(cmd, asJSON, map[string]any{"ok": err == nil, "deliveries": deliveries}, text), err)
		},
	}
	configFlag(cmd, &configPath)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}
