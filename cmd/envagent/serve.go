package main

import (
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
)

func serveCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [-f FILE]",
		Short: "Answer trusted hosts, as a hub or as a peer",
		Long: `Answer the hosts whose keys this one trusts, over mutual TLS 1.3. Files are shared only as admit and deny
allow, and none by default. The server stays in the foreground. SIGHUP makes it read its file again, and
it keeps the last good one if that has mistakes.`,
		Example: `  envagent serve
  envagent serve -f /etc/homeostat/hub.conf --listen 192.0.2.1:5308`,
		Args: cli.Args(0, 0),
	}
	var o fleet.ServeOptions
	flags := cmd.Flags()
	flags.StringVarP(&o.Policy, "file", "f", "", "the server's policy `file` (default cfservd.conf in $CFINPUTS or /etc/homeostat/inputs)")
	flags.StringVar(&o.Listen, "listen", "", "`address` and port, in place of BindToInterface and Port (default :5308)")
	classFlags(cmd, &o.Defined, &o.Negated)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
			return cli.BadInput(err)
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		o.Program = []string{self, "--state-dir=" + *stateDir}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		reload := make(chan os.Signal, 1)
		signal.Notify(reload, syscall.SIGHUP)
		// The server goes on when the log's reader has gone.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		var printing sync.Mutex
		o.Reload, o.Log = reload, func(message string) {
			printing.Lock()
			defer printing.Unlock()
			for line := range strings.SplitSeq(message, "\n") {
				cli.Warnf(cmd, "%s", line)
			}
		}
		return exitCodeFor(fleet.Serve(ctx, o))
	}
	return cmd
}
