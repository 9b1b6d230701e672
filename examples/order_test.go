package examples_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func unpredictableUpkeep(t *testing.T, h host) {
	for i := range 100 {
		h.write(fmt.Sprintf("home/ann/%d", i), "", 0)
	}
	h.write("scratch/film", "", 3)
	h.write("usr/local/sbin/report-usage", "#!/bin/sh\necho in use: $(ls \"$HOME/scratch\")\n", 0)
	mirrored := func() int {
		found, err := filepath.Glob(h.dir + "/var/backups/home/ann/*")
		require.NoError(t, err)
		return len(found)
	}
	assert.Equal(t, 2, strings.Count(h.agent("run", "-v", "--seed", "1"), "not due until"))
	assert.Less(t, mirrored(), 25)
	assert.FileExists(t, h.dir+"/scratch/film")

	for seed := range 5 {
		h.write("scratch/film", "", 3)
		assert.Equal(t, "in use:\n", h.run("--seed", strconv.Itoa(seed)))
	}
	assert.Equal(t, 100, mirrored())
}
