package web_test

import (
	"testing"

	"homeostat/internal/testutil/testenv"
)

func TestMain(m *testing.M) {
	testenv.Overlap()
	m.Run()
}
