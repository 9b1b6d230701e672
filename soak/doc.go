// Package soak holds the long tests that go through the built programs. `make soak` runs them; see docs/soak.md.
package soak
