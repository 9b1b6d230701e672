//go:build !linux

package packets

import (
	"context"
	"errors"
	"time"

	"homeostat/sensors/internal/sockets"
)

type capture struct{}

func startCapture([]sockets.Service, Options, time.Duration, func() time.Time) (*capture, *topology, error) {
	return nil, nil, errors.ErrUnsupported
}

func (*capture) cut(context.Context) (period, error) { return period{}, errors.ErrUnsupported }

func (*capture) close() {}
