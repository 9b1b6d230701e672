package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/datasets"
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
		if table.choices != "" {
			require.True(t, slices.ContainsFunc(grid(table.choices), func(v variant) bool {
				changed, err := v.apply(source)
				require.NoError(t, err, v.name)
				return slices.Equal(strings.Fields(string(changed)), strings.Fields(string(source)))
			}), "the learner as it is must be among the choices")
		}
	}
	_, err = variant{changes: "noSuchThing=1"}.apply(source)
	require.ErrorContains(t, err, "noSuchThing")
}

func TestAHostHasNoSayInItsOwnParameters(t *testing.T) {
	hosts := []host{{"set", "a"}, {"set", "b"}, {"set", "odd"}}
	catching := func(name string, caught ...int) trial {
		results := map[host]datasets.Evaluation{}
		for i, h := range hosts {
			results[h] = datasets.Evaluation{Events: 10, Caught: caught[i], FalseMails: i, Weeks: 2, AveragePrecision: float64(i) / 4}
		}
		return trial{variant{name: name}, results}
	}
	results, chosen := leaveOneOut(hosts, []trial{catching("general", 5, 5, 0), catching("fitted to odd", 4, 4, 10)})
	require.Equal(t, "fitted to odd", chosen[hosts[0]].name)
	require.Equal(t, "general", chosen[hosts[2]].name)
	pooled := pool(hosts, results)["set"]
	require.InDelta(t, 2*8/(8+30.), pooled.EventF1, 1e-9)
	require.InDelta(t, 0.5, pooled.FalseMailsPerWeek, 1e-9)
	require.InDelta(t, 0.25, pooled.AveragePrecision, 1e-9)
}
