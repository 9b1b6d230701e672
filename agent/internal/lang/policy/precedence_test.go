package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"homeostat/agent/internal/engine/order"
)

// The policy is that of Burgess's overview of cfengine, and each run has a seed of its own, as the agent's do.
func TestStrategiesFollowTheirWeightsFromSeedToSeed(t *testing.T) {
	const runs = 5000
	src := load(t, `strategies: { spread_load a: "1" b: "3" c: "6" } SpecialHost:: { spread_load d:: "10" }`)
	for host, want := range map[string]map[string]float64{
		"Other":       {"a": 0.10, "b": 0.30, "c": 0.60},
		"SpecialHost": {"a": 0.05, "b": 0.15, "c": 0.30, "d": 0.50},
	} {
		shares, env := map[string]float64{}, testEnv(host)
		for seed := range uint64(runs) {
			env.Rand = order.Rand(seed, "policy")
			scope, _ := Evaluate(t.Context(), src, env)
			scope.Undefine(host)
			scope.Undefine("any")
			shares[strings.Join(scope.Classes(), " ")] += 1.0 / runs
		}
		assert.InDeltaMapValues(t, want, shares, 0.02, host)
	}
}

func TestWhichCyclesAreErrors(t *testing.T) {
	const head = "control: actionsequence = ( shellcommands editfiles ) shellcommands: "
	for text, want := range map[string]string{
		`"/a" id=a after=b "/b" id=b after=a`:                                             "error",
		`"/a" after=b define=x x:: "/b" id=b`:                                             "error",
		`x:: "/a" define=y y.linux:: "/b" elsedefine=x`:                                   "error",
		`"/a" id=a after=e editfiles: { /f Id "e" After "a" }`:                            "error",
		`x|linux:: "/a" define=y y:: "/b" define=x`:                                       "warning",
		`!x:: "/a" define=y !y:: "/b" define=x`:                                           "warning",
		`"/c" define=x x:: "/a" define=y y:: "/b" define=x`:                               "warning",
		`x:: "/a" define=y y:: "/b" define=x classes: x = ( solaris )`:                    "warning",
		`x:: "/a" define=y y:: "/b" define=x alerts: linux:: SetState(x,5,Preserve)`:      "warning",
		`x:: "/a" id=a services: s after=a directories: /d partof=s define=x`:             "error",
		`"/a" after=s define=x services: s id=s directories: x:: /d partof=s`:             "warning",
		`y:: "/a" services: s directories: /d partof=s define=x x:: /e partof=s define=y`: "",
		`!done:: "/a" define=done "/b" define=done`:                                       "",
		`"/a" id=a "/b" id=a "/c" after=a`:                                                "",
	} {
		got := ""
		for _, p := range Check(load(t, head+text), testEnv("linux")) {
			if strings.Contains(p.Problem, "cycle") {
				got += map[bool]string{false: "error", true: "warning"}[p.Warning]
			}
		}
		assert.Equal(t, want, got, text)
	}
}
