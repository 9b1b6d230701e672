package apply

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/runlog/page"
	"homeostat/agent/internal/state"
	"homeostat/internal/text/plaintext"
)

const (
	// syslogVar names a socket to log to in place of the system's.
	syslogVar = "HOMEOSTAT_SYSLOG_SOCKET"
	// syslogTimeout keeps a log daemon that has stopped reading from stopping the agent too.
	syslogTimeout = 2 * time.Second
	maxLogBytes   = 1900
)

func (a *Applier) state(ctx context.Context, change plan.StateChange) error {
	switch c := change.(type) {
	case plan.SetState:
		return state.SetClass(a.Dirs, c.Class, c.Length, a.Now())
	case plan.UnsetState:
		return state.SetClass(a.Dirs, c.Class, 0, a.Now())
	case plan.Log:
		return writeLog(ctx, c, a.Now())
	}
	return fmt.Errorf("cannot apply a %T", change)
}

// writeLog does not use log/syslog, whose writes have no deadline.
func writeLog(ctx context.Context, entry plan.Log, now time.Time) error {
	severity, facility := slices.Index(plan.Priorities(), entry.Priority), plan.Facilities()[cmp.Or(entry.Facility, "user")]
	if severity < 0 || facility == 0 {
		return fmt.Errorf("the system log has no priority %q under facility %q", entry.Priority, entry.Facility)
	}
	text := page.Clip(plaintext.Safe(entry.Text), maxLogBytes)
	conn, err := dialLog(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(syslogTimeout)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(conn, "<%d>%s envagent[%d]: %s\n", facility<<3|severity, now.Format(time.Stamp), os.Getpid(), text)
	return err
}

func dialLog(ctx context.Context) (net.Conn, error) {
	sockets := []string{"/dev/log", "/var/run/syslog", "/var/run/log"}
	if socket := os.Getenv(syslogVar); socket != "" {
		sockets = []string{socket}
	}
	dialer := net.Dialer{Timeout: syslogTimeout}
	var first error
	for _, socket := range sockets {
		for _, network := range []string{"unixgram", "unix"} {
			conn, err := dialer.DialContext(ctx, network, socket)
			if err == nil {
				return conn, nil
			}
			first = cmp.Or(first, err)
		}
	}
	return nil, fmt.Errorf("the system log cannot be reached (%w); is a log daemon running?", first)
}
