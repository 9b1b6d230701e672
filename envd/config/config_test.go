package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"homeostat/internal/series"
	"homeostat/learn"
)

func TestProblemsNameTheirLineAndRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"\nintervall = '1s'":                                      `f:2: unknown key "intervall"; did you mean "interval"?`,
		"[observables.cpu]\noff = true":                           `f:1: unknown key "observables"; did you mean "observable"?`,
		"[[measure]]\nname = 'a'\ncomand = 'x'":                   `f:3: unknown key "comand"; did you mean "command"?`,
		"[observable.cpu]\ninterval = '1s'":                       `f:2: "interval" does not belong in this table`,
		"interval =\u00a0'1s'":                                    "no-break space",
		"min_change = 1":                                          `f:1: "min_change" belongs in an [observable.NAME] table`,
		"[alerts]\ncommand = 'x'":                                 `f:2: unknown key "command"; the keys here are `,
		"[[webhook]]\nurl = 'http://a'":                           `f:1: webhook: give one table, that starts with [webhook]`,
		"mail = 'ops@example.org'":                                `f:1: mail: give one table, that starts with [mail]`,
		"maintenance = 'Sunday'":                                  `f:1: maintenance: start each window with [[maintenance]]`,
		"interval = 60":                                           `f:1: interval: give text in quotes`,
		"interval = '1ms'":                                        `f:1: interval: 1ms is out of range`,
		"retention = '10m'":                                       `f:1: retention: "10m" is too short`,
		"sensitivity = nan":                                       `f:1: sensitivity: NaN is out of range`,
		"sensitivity = 'high'":                                    `f:1: sensitivity: give a number`,
		"\n\ntimezone = 'Berlin'":                                 `f:3: timezone: unknown zone "Berlin"`,
		"holidays = [2027-02-30]":                                 `f:1: `,
		"cfengine3_env_data = 'here'":                             `f:1: cfengine3_env_data: give an absolute path`,
		"[ports]\nredis = 70000":                                  `f:2: ports.redis: 70000 is not a port`,
		"[observable.'[']\noff = true":                            `f:1: observable.[: "[" is not a name or a glob`,
		"[observable]\ncpu = {direction = 'up'}":                  `f:2: observable.cpu.direction: "up" is not`,
		"[observable.a]\nlimit_below=2\nlimit_above=1":            `f:1: observable.a: limit_below and limit_above`,
		"[[measure]]\nname='a'\nfile='/a'\n[[measure]]\nname='b'": `f:4: `,
	} {
		_, err := Parse("f", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestSpecificTablesBeatGlobsKeyByKey(t *testing.T) {
	c, err := Parse("f", []byte(`
sensitivity = 2
observable.disk_a = {min_change = 0, direction = "both"}
observable."disk*" = {min_change = 2, limit_above = 9}
observable."*" = {min_change = 3, direction = "low"}`))
	require.NoError(t, err)
	a, b := c.RulesFor(series.Observable{Name: "disk_a", MinChange: 7}), c.RulesFor(series.Observable{Name: "disk_b"})
	require.Equal(t, learn.Settings{Sensitivity: 2, Zone: time.Local}, a.Learning)
	require.Equal(t, learn.Settings{Sensitivity: 2, Zone: time.Local, MinChange: 2, Direction: learn.Low}, b.Learning)
	require.Equal(t, 9.0, *a.LimitAbove)
}

func TestManualsExampleReadsTheSameWhenSavedOnWindows(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	path := filepath.Join(t.TempDir(), "envd.toml")
	want, err := Parse(path, []byte(example))
	require.NoError(t, err)
	require.Equal(t, 30*time.Second, want.Interval)

	crlf := strings.ReplaceAll(example, "\n", " \r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, saved := range []string{"\ufeff" + crlf, wide} {
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		got, err := Load(Flags{Path: path})
		require.NoError(t, err)
		got.Text, got.flags = want.Text, want.flags
		require.Equal(t, want, got)
	}
}
