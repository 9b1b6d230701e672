// Package order decides when rules run: which must wait for which, the order of the rest, and their timers.
package order

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// Kind is a way to choose among the rules that are free to run.
type Kind string

const (
	// Written follows actionsequence, and within a section the text.
	Written Kind = "written"
	// Random draws each next rule with equal chance.
	Random Kind = "random"
	// Critical takes first the rule with the longest chain behind it, and then the one that most wait for.
	Critical Kind = "critical"
)

// Kinds lists the names of the orders.
func Kinds() []string { return []string{string(Written), string(Random), string(Critical)} }

// NewSeed returns an unpredictable seed, small enough for any reader of JSON to keep exact.
func NewSeed() uint64 { return rand.Uint64N(1 << 53) }

// Rand returns the draws that a seed gives for one purpose. Those of other purposes are independent.
func Rand(seed uint64, purpose string) *rand.Rand {
	return rand.New(rand.NewChaCha8(mix(seed, purpose)))
}

func mix(seed uint64, text string) [sha256.Size]byte {
	return sha256.Sum256(append(binary.LittleEndian.AppendUint64(nil, seed), text...))
}
