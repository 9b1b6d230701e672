package sensors

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
	"homeostat/sensors/internal/sensing"
)

func TestThisHostIsMeasuredWithoutSettings(t *testing.T) {
	host := newHost(t, Settings{})
	first := sample(t, host, time.Minute)
	first.unknown("cpu")
	require.Empty(t, first.health("cpu").Problem, "a first sample has no rate, which is no fault")
	var later result
	testenv.Eventually(t, "a rate", func() bool {
		later = sample(t, host, time.Minute)
		cpu, _ := later.find("cpu")
		return cpu.Known
	})
	for _, health := range later.Health {
		require.Empty(t, health.Problem, health.Sensor)
	}
	for _, reading := range later.Readings {
		require.NoError(t, feed.ValidName(reading.Name))
		require.False(t, math.IsNaN(reading.Value) || reading.Value < 0, reading.Name)
	}
	require.Positive(t, later.value("users"))
	require.Positive(t, later.value("mem_used"))
	booted, ok := host.BootTime()
	require.True(t, ok && booted.Before(time.Now()))
}

// stuck blocks until released, whatever its context says.
type stuck struct {
	calls   atomic.Int32
	release chan struct{}
}

func (*stuck) Observables() []series.Observable { return []series.Observable{{Name: "stuck"}} }

func (s *stuck) Read(context.Context, sensing.Round) (sensing.Report, error) {
	s.calls.Add(1)
	<-s.release
	return sensing.Report{Readings: []series.Reading{s.Observables()[0].Is(7)}}, nil
}

func TestHungSensorHasOneCallOutstandingAcrossReloads(t *testing.T) {
	file := t.TempDir() + "/number"
	write(t, file, "3")
	settings := Settings{Measures: []Measure{{Name: "healthy", File: file}}}
	host := newHost(t, settings)
	sensor := &stuck{release: make(chan struct{})}
	host.runners["load"].adopt(plan{name: "load", timeout: time.Hour, sensor: sensor})
	sample(t, host, 10*time.Millisecond).unknown("stuck")
	testenv.Eventually(t, "the call", func() bool { return sensor.calls.Load() == 1 })
	testenv.Eventually(t, "the others", func() bool {
		healthy, _ := sample(t, host, time.Hour).find("healthy")
		return healthy.Known
	})
	for range 10 {
		require.NoError(t, host.Reconfigure(settings))
		got := sample(t, host, time.Hour) // would outlast the test if it waited again
		got.unknown("stuck")
		got.is("healthy", 3)
		require.Contains(t, got.health("load").Problem, "no answer")
	}
	require.EqualValues(t, 1, sensor.calls.Load())
	close(sensor.release)
	testenv.Eventually(t, "recovery", func() bool { return sample(t, host, time.Hour).health("load").Problem == "" })
}

func TestCloseCutsShortASampleThatWaitsForAHungSensor(t *testing.T) {
	host := newHost(t, Settings{})
	sensor := &stuck{release: make(chan struct{})}
	defer close(sensor.release)
	host.runners["load"].adopt(plan{name: "load", timeout: time.Hour, sensor: sensor})
	sampled := make(chan result)
	go func() { sampled <- sample(t, host, time.Hour) }()
	testenv.Eventually(t, "the call", func() bool { return sensor.calls.Load() == 1 })
	require.NoError(t, host.Close())
	(<-sampled).unknown("stuck")
}

func TestObservablesCanBeSwitchedOff(t *testing.T) {
	ran := t.TempDir() + "/ran"
	host := newHost(t, Settings{
		Off:      []string{"netbios*", "loadavg", "costly", "diskfree*", "inodesfree*"},
		Measures: []Measure{{Name: "costly", Command: "touch " + ran}},
	})
	got := sample(t, host, time.Minute)
	for _, name := range []string{"netbiosns_in", "loadavg", "costly", "diskfree"} {
		got.absent(name)
	}
	got.value("ssh_in")
	for _, health := range got.Health {
		require.NotContains(t, []string{"load", "filesystems", "measure costly"}, health.Sensor)
	}
	require.NoFileExists(t, ran)
}

func TestEveryFaultInTheSettingsIsNamed(t *testing.T) {
	bad := Settings{
		Ports: map[string]uint16{"Web": 81, "none": 0, "net": 9},
		Off:   []string{"[a"},
		Measures: []Measure{
			{Command: "true"},
			{Name: "both", Command: "true", File: "/x"},
			{Name: "near", File: "x", Timeout: "5", Unit: "kg"},
			{Name: "lines", Log: "/x", Match: "(", Counter: true},
			{Name: "cpu", Process: "/usr/sbin/sshd"},
			{Name: "diskfree_mine", Command: "true", MinChange: new(-1.0)},
		},
	}
	for _, want := range []string{
		`port "Web"`, `port "none" is 0`, `named "net_in"`, `off: "[a"`, "measure number 1", "give exactly one", "is relative",
		`timeout "5"`, `unit "kg"`, "missing closing )", "counter goes only", `write "sshd"`, `named "cpu"`, "kept for a filesystem", "min_change is -1",
	} {
		require.ErrorContains(t, bad.Validate(), want)
	}
	host := newHost(t, Settings{Ports: map[string]uint16{"mine": 9}})
	require.Error(t, host.Reconfigure(bad))
	sample(t, host, time.Minute).value("mine_in")
}

func TestManualListsEveryObservable(t *testing.T) {
	manual, err := os.ReadFile("../docs/observables.md")
	require.NoError(t, err)
	ofServices, err := os.ReadFile("../docs/services.md")
	require.NoError(t, err)
	rows := 0
	for _, p := range (Settings{}).builtin(nil, nil) {
		for _, o := range p.sensor.Observables() {
			if p.name == "packets" {
				kind := o.Name[:strings.LastIndexByte(o.Name, '_')]
				if strings.HasSuffix(kind, "_new") {
					kind = "SERVICE_new"
				}
				require.Regexp(t, fmt.Sprintf("\n\\| `%s` \\|.*\\| %v \\|\n", kind, o.MinChange), string(manual))
				continue
			}
			if p.name == "sockets" {
				service := o.Name[:strings.LastIndexByte(o.Name, '_')]
				require.Contains(t, string(manual), fmt.Sprintf("`%s` %s", service, strings.TrimFunc(o.Description, func(r rune) bool { return !unicode.IsDigit(r) })))
				require.Contains(t, string(manual), fmt.Sprintf("minimum change of %v connections", o.MinChange))
				continue
			}
			change := fmt.Sprint(o.MinChange)
			if o.MinChange >= 1<<20 {
				change = fmt.Sprint(o.MinChange/(1<<20), " Mi")
			}
			harmless := map[[2]bool]string{{true, false}: "high", {false, true}: "low", {true, true}: "both"}[[2]bool{o.Harmless.High, o.Harmless.Low}]
			if p.name == "services" {
				_, meaning, _ := strings.Cut(o.Description, ": ")
				require.Contains(t, string(ofServices), fmt.Sprintf("| `%s_NAME` | %s | %s | %s | %s |\n", o.Family, meaning, o.Unit, change, harmless))
				continue
			}
			require.Contains(t, string(manual), fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", o.Name, o.Description, o.Unit, change, harmless))
			rows++
		}
	}
	table, _, _ := strings.Cut(string(manual), "\n## ")
	require.Equal(t, rows, strings.Count(table, "\n| `"), "the manual lists an observable that does not exist")
}
