//go:build soak && linux

package soak

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/state/statefile"
	"homeostat/internal/testutil/soaktest"
	"homeostat/internal/testutil/testenv"
)

// stateFile is a kind of file in the state folder, with what docs/operations.md lets its damage cost.
type stateFile struct{ glob, mayLose string }

func stateFiles() []stateFile {
	return []stateFile{
		{"envd/checkpoint", ""},
		{"envd/history/wal/*", "samples"},
		{"envd/history/*/meta.json", ""},
		{"envd/history/*/index", "samples"},
		{"envd/history/*/chunks/*", "samples"},
		{"envd/journal.jsonl", "periods"},
		{"envd/timeline/*", "verdicts"},
		{"envd/evidence/*", "an episode"},
		{"envd/incidents/*", "an incident"},
		{"envd/suspects.json", ""},
		{"envd/services.json", "a service that is down"},
		{"envd/ports.json", "a known port"},
		{"run/actions.json", ""},
		{"envd/outbox.json", "a waiting alert"},
		{"envd/silences/*", "a silence"},
		{"envd/names.json", "names"},
		{"envd/feed.json", "held classes"},
		{"run/feed.json", ""},
		{"envd/link.json", "the token"},
		{"envd/lock", ""},
		{"envd/reserve/*", ""},
	}
}

var admission = regexp.MustCompile(`damaged|unreadable|not in force|are missing`)

func TestSoakDaemonDamage(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	disk := soaktest.Tmpfs(t, "size=256m")
	d, sound, random := newDaemon(t, disk+"/state"), disk+"/sound", soaktest.Random()
	end := d.gainExperience()
	require.NoError(t, os.Rename(d.state, sound))
	restore := func() {
		require.NoError(t, os.RemoveAll(d.state))
		require.NoError(t, exec.Command("cp", "-a", sound, d.state).Run())
	}
	restore()
	whole := d.recall(end)

	unvisited, _ := soaktest.Files(sound)
	table := soaktest.NewTable(t, "File", "Trials", "Reported", "With a loss", "What was lost")
	for _, file := range stateFiles() {
		matches := func(path string) bool { ok, _ := filepath.Match(file.glob, path); return ok }
		found := slices.DeleteFunc(slices.Clone(unvisited), func(path string) bool { return !matches(path) })
		require.NotEmpty(t, found, "there is no %s to damage", file.glob)
		path := found[len(found)-1]
		unvisited = slices.DeleteFunc(unvisited, matches)
		data, err := os.ReadFile(filepath.Join(sound, path))
		require.NoError(t, err)

		damages, reported, losses, what := soaktest.Damages(random, data), 0, 0, ""
		for _, damage := range damages {
			t.Run(path+" "+damage.Name, func(trial *testing.T) {
				d.t = trial
				restore()
				require.NoError(trial, os.WriteFile(filepath.Join(d.state, path), damage.Data, 0o600))
				if path == "envd/feed.json" { // The copy is read only after a reboot.
					require.NoError(trial, os.RemoveAll(d.state+"/run"))
				}
				left := d.recall(end)
				lost := whole.lostIn(left)
				if admission.MatchString(d.log()) {
					reported++
				} else {
					require.Empty(trial, lost, "nothing was said:\n%s", d.log())
				}
				if len(lost) > 0 {
					losses, what = losses+1, lost[0]
					require.Equal(trial, []string{file.mayLose}, lost, d.log())
				}
				whole.checkSamples(trial, left, path, damage)
			})
		}
		table.Row("`"+file.glob+"`", len(damages), reported, losses, cmp.Or(what, "nothing"))
	}
	require.Empty(t, unvisited, "add these to stateFiles")
}

// gainExperience leaves a stopped daemon with something in each of its files, and returns when that was.
func (d *daemon) gainExperience() time.Time {
	csv, begun := "time,dial\n", time.Now().Add(-72*time.Hour)
	for minute := range 69 * 60 {
		csv += fmt.Sprintln(fmt.Sprint(begun.Unix()+int64(minute*60), ",", 8+minute*7919%5))
	}
	// With history from before it, a boot is followed by ten minutes in which nothing is anomalous.
	var uptime float64
	text, _ := os.ReadFile("/proc/uptime")
	_, _ = fmt.Sscan(string(text), &uptime)
	time.Sleep(time.Duration(610-uptime) * time.Second)

	d.set("old.csv", csv)
	d.hook.reset(true)
	listener, err := net.Listen("tcp", "127.0.0.1:4444")
	require.NoError(d.t, err)
	d.start()
	d.stop()
	require.NoError(d.t, listener.Close())
	// The host may have no mount that needs a name, no service, and nobody to suspect.
	d.plant("names.json", map[string]any{"names": map[string]string{"/srv/old": "srv_old_2"}})
	d.plant("services.json", map[string]any{"services": []any{
		map[string]any{"name": "gone", "label": "gone", "origin": "unit", "established": true, "job": true, "last_up": time.Now()},
	}})
	defer d.plant("suspects.json", evidence.Present{Observables: map[string]evidence.Suspects{"gauge": {Units: evidence.Ranking{Top: []evidence.Suspect{{Name: "stale.service"}}}}}})
	require.NoError(d.t, repairs.PublishActions(d.state+"/run", []repairs.Action{{Time: time.Now(), What: "run /bin/true", Rule: "cf:1"}}))
	d.start()
	d.run("import", d.file("old.csv"))
	d.run("forget", "--from=50h", "--to=49h", "dial")
	d.run("forget", "--from=30h", "--to=29h")
	d.run("silence", "--for", "2h", "cpu")
	d.await("several pages of log", func(s query.Status) bool { return observable(s, "gauge").Samples > 80 && !hasNotice(s, "model") })
	d.set("dial", 5000)
	d.set("gauge", 500)
	d.awaitClass("dial_high_anomalous")
	d.await("an alert to wait", func(s query.Status) bool { return hasNotice(s, "webhook") })
	d.set("dial", 10)
	d.awaitSample()
	d.awaitSample()
	d.stop()
	return time.Now()
}

func (d *daemon) plant(name string, content any) {
	data, err := statefile.Marshal(1, content)
	require.NoError(d.t, err)
	require.NoError(d.t, os.WriteFile(d.state+"/envd/"+name, data, 0o600))
}

// memory is what a daemon knows of the time up to some moment.
type memory struct {
	rows  map[string]bool
	other map[string]any
}

// recall starts the daemon, asks it for everything, and stops it.
func (d *daemon) recall(end time.Time) memory {
	ids, err := evidence.Episodes(d.state + "/envd").IDs()
	require.NoError(d.t, err)
	incidentIDs, err := evidence.Incidents(d.state + "/envd").IDs()
	require.NoError(d.t, err)
	d.hook.reset(false)
	d.start()
	d.history() // Damage to a chunk shows when it is read, and is mended at the next sample.
	d.awaitSample()
	m := memory{rows: d.history(), other: map[string]any{}}
	stored := len(m.rows)
	maps.DeleteFunc(m.rows, func(row string, _ bool) bool { return timeOf(d.t, row).After(end) })
	require.Greater(d.t, stored, len(m.rows), "storing goes on")
	m.other["periods"] = d.run("forget", "--list", "--json")
	testenv.Eventually(d.t, "the alert", func() bool { return len(d.hook.aboutGauge()) > 0 })
	m.other["a waiting alert"] = string(d.hook.aboutGauge()[0])
	m.other["held classes"] = slices.Contains(d.status().Classes, "dial_high_anomalous")
	m.other["the model"] = observable(d.status(), "dial").LearnedSeconds > (66 * time.Hour).Seconds()
	m.other["a service that is down"] = observable(d.status(), "svc_up_gone").Name
	_, m.other["the token"], _ = strings.Cut(d.run("link"), "token=")
	d.stop()

	silences, _ := d.command("silence", "--list", "--json").Output() // It fails if one is unreadable.
	m.other["a silence"] = string(silences)
	var episodes, incidents []string
	for _, id := range ids {
		e, _ := evidence.Episodes(d.state + "/envd").Read(id)
		episodes = append(episodes, fmt.Sprint(e.ID, e.Start, e.Unit, e.Direction))
	}
	for _, id := range incidentIDs {
		i, _ := evidence.Incidents(d.state + "/envd").Read(id)
		incidents = append(incidents, fmt.Sprint(i.ID, i.Start))
	}
	m.other["an episode"], m.other["an incident"] = episodes, incidents
	past := lookback.Folder(d.state + "/envd")
	before, err := past.Between(d.t.Context(), end.Add(-time.Hour), end)
	require.NoError(d.t, err)
	m.other["verdicts"] = before.Judged
	latest, err := past.At(d.t.Context(), time.Now())
	require.NoError(d.t, err)
	require.True(d.t, latest.Judged, "verdicts are stored again")
	ports, _ := os.ReadFile(d.state + "/envd/ports.json")
	m.other["a known port"] = strings.Contains(string(ports), ":4444,")
	if present, err := evidence.PresentFile(d.state + "/envd").Read(); !errors.Is(err, fs.ErrNotExist) {
		require.NoError(d.t, err)
		require.NotContains(d.t, fmt.Sprint(present), "stale")
	}
	var names struct{ Names map[string]string }
	text, _ := os.ReadFile(d.state + "/envd/names.json")
	_ = json.Unmarshal(text, &names)
	m.other["names"] = names.Names
	return m
}

func (m memory) lostIn(left memory) (lost []string) {
	if !maps.Equal(m.rows, left.rows) {
		lost = append(lost, "samples")
	}
	for name, was := range m.other {
		if !reflect.DeepEqual(was, left.other[name]) {
			lost = append(lost, name)
		}
	}
	return lost
}

// checkSamples allows no sample to change, and bounds those that are lost.
func (m memory) checkSamples(t *testing.T, left memory, path string, damage soaktest.Damage) {
	for row := range left.rows {
		require.True(t, m.rows[row], "%s was never sampled", row)
	}
	most := 24 * 60 // A block's day.
	switch inLog := strings.Contains(path, "/wal/"); {
	case inLog && damage.OneBit:
		most = 32<<10/10 + 200 // A page at ten bytes a sample, and the round that runs over its end.
	case inLog:
		most = len(m.rows) - 69*60
	}
	require.LessOrEqual(t, len(m.rows)-len(left.rows), most)
}
