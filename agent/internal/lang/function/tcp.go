package function

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"homeostat/agent/internal/rule"
)

const (
	// tcpTimeout bounds the whole exchange.
	tcpTimeout = 10 * time.Second
	// tcpPause is the silence that ends an answer, since many servers keep the connection open.
	tcpPause = 300 * time.Millisecond
)

func readTCP(r *rule.Reader, arguments []rule.Value) call {
	if arguments[0].Text == "" {
		r.Fail(arguments[0], "ReadTCP has no host", "give a name or an address")
	}
	if port := arguments[1]; strings.Trim(port.Text, "-0123456789") == "" { // Anything else names a service.
		r.Number(port, "port", 0, 1, 65535)
	}
	address, limit := net.JoinHostPort(arguments[0].Text, arguments[1].Text), byteLimit(r, arguments[3])
	return func(ctx context.Context, _ *Host, _ Scope) (Result, error) {
		answer, err := exchange(ctx, address, arguments[2].Text, limit)
		return Result{Values: []rule.Value{data(strings.TrimRight(answer, "\r\n"))}}, err
	}
}

func exchange(ctx context.Context, address, request string, limit int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tcpTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = io.WriteString(conn, request)
	answer, length := make([]byte, limit), 0
	for err == nil && length < limit {
		var n int
		n, err = conn.Read(answer[length:])
		length += n
		_ = conn.SetReadDeadline(time.Now().Add(tcpPause)) // If the connection is gone, the next read says so.
	}
	switch {
	case length > 0, errors.Is(err, io.EOF):
		return string(answer[:length]), nil
	case ctx.Err() != nil:
		return "", &net.OpError{Op: "read", Net: "tcp", Addr: conn.RemoteAddr(), Err: os.ErrDeadlineExceeded}
	}
	return "", err
}
