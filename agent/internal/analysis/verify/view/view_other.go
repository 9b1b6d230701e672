//go:build !linux

package view

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("it takes Linux's namespaces and overlayfs")

// View cannot be had on this system.
type View struct{ Layout Layout }

// Open always fails.
func Open(context.Context, []string) (*View, error) { return nil, errNotLinux }

// Run always fails.
func (*View) Run([]byte) ([]byte, State, error) { return nil, nil, errNotLinux }

// Close does nothing.
func (*View) Close() {}

// Serve always fails.
func Serve(string, Work) error { return errNotLinux }
