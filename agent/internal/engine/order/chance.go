package order

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// NewSeed returns an unpredictable seed, small enough for any reader of JSON to keep exact.
func NewSeed() uint64 { return rand.Uint64N(1 << 53) }

// Rand returns the draws that a seed gives for one purpose. Those of other purposes are independent.
func Rand(seed uint64, purpose string) *rand.Rand {
	return rand.New(rand.NewChaCha8(mix(seed, purpose)))
}

func mix(seed uint64, text string) [sha256.Size]byte {
	return sha256.Sum256(append(binary.LittleEndian.AppendUint64(nil, seed), text...))
}
