package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/envd/query"
	"homeostat/internal/cli"
)

func demoCommand(stateDir *string) *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try everything on a simulated host",
		Long: `Simulate a web and mail server with eight weeks of history and a few incidents, one of them going on now,
and run the daemon on it. Its state is in a scratch folder, or an empty one given with --state-dir, and is
removed when you stop it with Ctrl-C.`,
		Example: `  envd demo
  envd demo --listen 127.0.0.1:8080`,
		Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt, syscall.SIGHUP)
			defer stop()
			outliveLogReader()
			cli.Warnf(cmd, "simulating eight weeks in the life of a web and mail server...")
			err := envd.Demo(ctx, envd.DemoOptions{
				Folder: *stateDir, Listen: listen,
				Logf:  func(format string, args ...any) { cli.Warnf(cmd, "simulated: "+format, args...) },
				Ready: func(folder, link string) { inviteToDemo(cmd.OutOrStdout(), folder, link) },
			})
			if errors.As(err, new(query.InputError)) {
				return cli.BadInput(err)
			} else if err == nil {
				cli.Warnf(cmd, "stopped; the simulated host is removed")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "`address` of the page; port 0 is any free one")
	return cmd
}

func inviteToDemo(w io.Writer, folder, link string) {
	fmt.Fprint(w, "\nA simulated host is running, and a flood of web requests has just hit it.\n")
	if link != "" {
		fmt.Fprintf(w, "\nOpen:  %s\n", link)
	}
	fmt.Fprintf(w, `
Try, in another terminal:

  %[1]s status %[3]s
  %[1]s show wwws_in %[3]s
  %[1]s graph wwws_in --out %[4]s %[3]s
  %[1]s quiet --for 45m %[3]s
  %[2]s when %[3]s wwws_in_high_anomalous -- echo flooded

Ctrl-C stops it, and removes its state.
`, sibling("envd"), sibling("envagent"), "--state-dir "+shellWord(folder), shellWord(folder+"/graphs"))
}
