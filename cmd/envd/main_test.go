package main

import (
	"testing"

	"homeostat/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Overlap()
	m.Run()
}
