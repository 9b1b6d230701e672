package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/rule"
)

const (
	probeInterval = 100 * time.Millisecond
	maxQuoted     = 300
	maxWait       = 3600
)

// probe is the behaviour that shows a service to work.
type probe struct {
	ports []port
	// check is nil if there is no command.
	check *shell.Command
	// wait is how long it has to pass, and settle how long after a start it must pass again.
	wait, settle time.Duration
}

// port answers if any one of its addresses accepts a connection.
type port struct {
	name, network string
	addresses     []string
}

func readProbe(r *rule.Reader) probe {
	p := probe{
		wait:   time.Duration(r.Int("wait", 30, 1, maxWait)) * time.Second,
		settle: time.Duration(r.Int("settle", 1, 0, maxWait)) * time.Second,
	}
	for _, v := range members(r.All("port")) {
		p.ports = append(p.ports, readPort(r, v))
	}
	if v, ok := r.Value("check"); ok {
		p.check = new(shell.Read(r, v, p.wait))
	}
	return p
}

func readPort(r *rule.Reader, v rule.Value) port {
	if strings.HasPrefix(v.Text, "/") {
		return port{v.Text, "unix", []string{r.Path(v)}}
	}
	p := port{v.Text, "tcp", []string{v.Text}}
	host, number, err := net.SplitHostPort(v.Text)
	if err != nil || host == "" {
		number = strings.TrimPrefix(v.Text, ":")
		p.name, p.addresses = "port "+number, []string{"127.0.0.1:" + number, "[::1]:" + number}
	}
	if n, err := strconv.ParseUint(number, 10, 16); err != nil || n == 0 {
		r.Fail(v, fmt.Sprintf("port cannot be %q", v.Text), "give a TCP port from 1 to 65535, address:port, or the path of a socket")
	}
	return p
}

func (p port) try(ctx context.Context) error {
	var first error
	for _, address := range p.addresses {
		conn, err := new(net.Dialer).DialContext(ctx, p.network, address)
		if err == nil {
			_ = conn.Close() // It has answered.
			return nil
		}
		first = cmp.Or(first, err)
	}
	if op, ok := errors.AsType[*net.OpError](first); ok {
		first = op.Err
	}
	return fmt.Errorf("%s does not answer (%w)", p.name, first)
}

// try asks once. The command is a question, not a repair, and a dry run leaves it out.
func (p probe) try(ctx context.Context, host *rule.Host) error {
	ctx, cancel := context.WithTimeout(ctx, p.wait)
	defer cancel()
	for _, port := range p.ports {
		if err := port.try(ctx); err != nil {
			return err
		}
	}
	if p.check == nil || host.Dry {
		return nil
	}
	run, err := p.check.Change()
	if err != nil {
		return err
	}
	result, err := host.Query(ctx, run.Command)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the check did not end within %v", p.wait)
	case err != nil:
		return fmt.Errorf("the check failed: %w", err)
	case result.ExitCode != 0:
		return fmt.Errorf("the check gave exit status %d%s", result.ExitCode, lastWords(cmp.Or(result.Stderr, result.Stdout)))
	}
	return nil
}

func lastWords(output string) string {
	output = strings.TrimSpace(output)
	if output = output[strings.LastIndexByte(output, '\n')+1:]; output == "" {
		return ""
	}
	return " (" + strings.ToValidUTF8(output[:min(len(output), maxQuoted)], "") + ")"
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
