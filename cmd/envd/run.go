package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/envd/config"
	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

func runCommand(stateDir *string) *cobra.Command {
	var interval units.Duration
	var configPath, listen string
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon, in the foreground",
		Long: `Sample this host, learn what is normal for each time of the week, and publish classes.
SIGHUP reloads the settings. SIGTERM or Ctrl-C stops it.`,
		Example: `  envd run
  envd run --interval 1s --state-dir /tmp/try    # learns enough to judge in two minutes`,
		Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			reload := make(chan os.Signal, 1)
			signal.Notify(reload, syscall.SIGHUP)
			outliveLogReader()

			if cmd.Flags().Changed("interval") && interval == 0 {
				return cli.BadInput(errors.New("--interval: use 100ms to 1h"))
			}
			if cmd.Flags().Changed("listen") && listen == "" {
				return cli.BadInput(errors.New("--listen: give an address with a port, or off"))
			}
			settings, settingsErr := config.Load(config.Flags{Path: configPath, Interval: time.Duration(interval), Listen: listen})
			dirs, dirsErr := statedir.Resolve(*stateDir)
			if err := errors.Join(settingsErr, dirsErr); err != nil {
				return cli.BadInput(err)
			}
			keepSmall()
			err := envd.Run(ctx, envd.Options{
				Dirs: dirs, Config: settings, Reload: reload, PublicLog: logIsPublic(),
				Logf:    func(format string, args ...any) { cli.Warnf(cmd, format, args...) },
				Started: func(s query.Status) { greet(cmd.ErrOrStderr(), s, dirs, *stateDir) },
				Serving: func(link string) { announce(cmd, link) },
			})
			if err == nil {
				cli.Warnf(cmd, "stopped")
			}
			return err
		},
	}
	cmd.Flags().Var(&interval, "interval", "time between samples, 100ms to 1h (default 60s, or as in envd.toml)")
	cmd.Flags().StringVar(&listen, "listen", "", "`address` of the web page and /metrics, or off (default 127.0.0.1:7309, or as in envd.toml)")
	configFlag(cmd, &configPath)
	return cmd
}

func configFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "config", "", "settings `file` (default /etc/homeostat/envd.toml, or for an ordinary user ~/.config/homeostat/envd.toml)")
}

// keepSmall trades a little CPU for resident memory, unless the user has tuned the runtime.
// The runtime's caches grow with the processors that it uses, and the daemon needs few.
func keepSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
	}
	slackenTimers()
}

// outliveLogReader handles SIGPIPE, which would end the process when the reader of its log has gone.
func outliveLogReader() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// logIsPublic reports whether standard error goes where other users can read it: to a service's
// journal, or to a file that is open to all.
func logIsPublic() bool {
	if toJournal, _ := journal.StderrIsJournalStream(); toJournal || os.Getenv("NOTIFY_SOCKET") != "" {
		return true
	}
	path, err := os.Readlink("/proc/self/fd/2")
	if info, statErr := os.Stderr.Stat(); err != nil || statErr != nil || !info.Mode().IsRegular() || info.Mode()&0o004 == 0 {
		return false
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
			return false
		}
	}
	return true
}

// announce keeps the token out of a public log.
func announce(cmd *cobra.Command, link string) {
	if logIsPublic() {
		address, _, _ := strings.Cut(link, "?")
		link = address + " and needs a token; `sudo envd link` prints the whole link"
	}
	cli.Warnf(cmd, "the page is at %s", link)
}

// greet shows that the daemon works, and what to try next.
func greet(w io.Writer, s query.Status, dirs statedir.Dirs, stateDirFlag string) {
	fmt.Fprintf(w, "envd: watching %s every %s; state is in %s\n",
		counted(len(s.Observables), "observable"), formatSeconds(s.IntervalSeconds), plaintext.Safe(dirs.Daemon))
	if os.Getenv("NOTIFY_SOCKET") != "" {
		return
	}
	var glimpse []string
	for _, o := range s.Observables {
		if o.Value != nil && slices.Contains([]string{"rootprocs", "otherprocs", "loadavg", "diskfree"}, o.Name) {
			glimpse = append(glimpse, o.Name+" "+units.Format(*o.Value, o.Unit))
		}
	}
	if len(glimpse) > 0 {
		fmt.Fprintf(w, "envd: now %s\n", strings.Join(glimpse, ", "))
	}
	flag := ""
	if stateDirFlag != "" {
		flag = " --state-dir " + shellWord(stateDirFlag)
	}
	fmt.Fprintf(w, "\n%s\nTry, in another terminal:\n\n  %s status%s\n  %s when%s '!(host_anomalous|any_limit)' -- echo all is calm\n\n",
		progress(s), sibling("envd"), flag, sibling("envagent"), flag)
}

// sibling is how to type a program that lies beside this one.
func sibling(program string) string {
	return shellWord(strings.TrimSuffix(os.Args[0], filepath.Base(os.Args[0])) + program)
}

func shellWord(text string) string {
	if text = plaintext.Safe(text); !strings.ContainsAny(text, " '\"\\$`!*?&|;<>()[]{}#~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
