package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryAblationChangesTheLearnersParameters(t *testing.T) {
	source, err := os.ReadFile("../../" + parametersFile)
	require.NoError(t, err)
	for _, table := range tables() {
		for _, v := range table.ablations {
			changed, err := v.apply(source)
			require.NoError(t, err, v.name)
			require.NotEqual(t, source, changed, v.name)
		}
	}
	_, err = variant{changes: "noSuchThing=1"}.apply(source)
	require.ErrorContains(t, err, "noSuchThing")
}
