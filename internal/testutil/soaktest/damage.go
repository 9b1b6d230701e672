//go:build soak && linux

package soaktest

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

var flips = flag.Int("flips", 6, "how many bits of each state file are flipped, one at a time")

// Damage is what a file holds after an accident.
type Damage struct {
	Name string
	Data []byte
	// OneBit is true if no more than that has changed.
	OneBit bool
}

// Damages returns a file's content emptied, cut short, zeroed, and with single bits flipped.
func Damages(random *rand.Rand, data []byte) []Damage {
	used := len(bytes.TrimRight(data, "\x00")) // Damage to padding would prove little.
	if used == 0 {
		return nil
	}
	cut := random.IntN(used)
	damages := []Damage{
		{Name: "emptied"},
		{Name: fmt.Sprint("cut at ", cut), Data: data[:cut]},
		{Name: "zeroed", Data: make([]byte, len(data))},
		{Name: fmt.Sprint("zeroed from ", cut), Data: slices.Concat(data[:cut], make([]byte, len(data)-cut))},
	}
	for range *flips {
		at, bit, flipped := random.IntN(used), random.IntN(8), slices.Clone(data)
		flipped[at] ^= 1 << bit
		damages = append(damages, Damage{fmt.Sprintf("bit %d of byte %d", bit, at), flipped, true})
	}
	return damages
}

// Fill uses up the space of a small Tmpfs, in files of the given size. With zero, it uses up its inodes.
func Fill(t *testing.T, dir string, size int) (free func()) {
	t.Helper()
	hog := filepath.Join(dir, "hog")
	err := os.MkdirAll(hog, 0o700)
	for data := make([]byte, size); err == nil; {
		err = os.WriteFile(filepath.Join(hog, fmt.Sprint(rand.Uint64())), data, 0o600)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	return func() {
		if err := os.RemoveAll(hog); err != nil {
			t.Fatal(err)
		}
	}
}
