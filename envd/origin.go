package envd

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/notify"
	"homeostat/envd/internal/alert/notify/relay"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/recorder"
	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/graph"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
	"homeostat/learn"
)

const (
	// A mail's graph shows mailPoints samples before the trouble, and at most maxMailPoints in all.
	mailPoints    = 180
	maxMailPoints = 3000
)

// pointSource gives the samples of a concern's observable between two times, or none.
type pointSource func(ctx context.Context, c evidence.Concern, from, to time.Time) []graph.Point

// origin describes this host to the destinations. Their senders use it beside the loop.
func (d *daemon) origin() notify.Origin {
	o := newOrigin(d.config, d.dirs, d.recentPoints)
	o.Past = past{d.recorder, d.dirs}
	return o
}

// past is a notify.Past.
type past struct {
	*recorder.Recorder
	dirs statedir.Dirs
}

func (p past) Earlier(id string) []evidence.Incident {
	name, ok := evidence.ObservableOf(id)
	if !ok {
		return nil
	}
	kept, _, _ := evidence.Incidents(p.dirs.Daemon).List(name)
	return slices.DeleteFunc(kept, func(i evidence.Incident) bool { return i.ID >= id })
}

// Changes takes repairs from the agent's own file, which has them up to a sample sooner than the timeline.
func (p past) Changes(ctx context.Context, from, to time.Time) (changes []alert.Entry) {
	span, _ := lookback.Folder(p.dirs.Daemon).Between(ctx, from, to.Add(time.Millisecond)) // What could be read is still worth telling.
	changes = notable(span.Changes)
	all, _ := repairs.Read(p.dirs.Run)
	made, _ := repairs.Before(all, to)
	for _, r := range made {
		if !r.Time.Before(from) {
			changes = append(changes, alert.Entry{Time: r.Time, Text: "envagent: " + r.What})
		}
	}
	slices.SortStableFunc(changes, func(a, b alert.Entry) int { return a.Time.Compare(b.Time) })
	return changes
}

// notable has the last of each change but repairs. A service that keeps starting and stopping is a timer's job, and no news.
func notable(all []lookback.Change) (entries []alert.Entry) {
	total, seen := map[string]int{}, map[string]int{}
	for _, c := range all {
		total[c.Text]++
	}
	for _, c := range all {
		seen[c.Text]++
		switch times := total[c.Text]; {
		case seen[c.Text] < times, c.Kind == "repair", times > 1 && (c.Kind == "start" || c.Kind == "stop"):
		case times > 1:
			entries = append(entries, alert.Entry{Time: c.Time, Text: fmt.Sprintf("%s (%d times)", c.Text, times)})
		default:
			entries = append(entries, alert.Entry{Time: c.Time, Text: c.Text})
		}
	}
	return entries
}

func (p past) Link(id string) string {
	link, err := query.Link(p.dirs)
	if page, _, _ := strings.Cut(link, "?"); err == nil {
		return page + "#/incident/" + id
	}
	return ""
}

// Relay sends one message to a chat or pager service. `envd relay` calls it, in a process that the daemon starts for that.
func Relay(in io.Reader, out io.Writer) error { return relay.Serve(in, out) }

// Program is a path that starts this program again. Where the system allows, it works even if the file
// has been replaced, or lies outside the process's root.
func Program() string {
	program := "/proc/self/exe"
	if _, err := os.Stat(program); err != nil {
		program, _ = os.Executable() // Starting it then says what is wrong.
	}
	return program
}

// newOrigin leaves out the evidence. dirs may be zero.
func newOrigin(settings *config.Config, dirs statedir.Dirs, points pointSource) notify.Origin {
	o := notify.Origin{Zone: settings.Alerts.Zone, Command: envdCommand(dirs), Relay: []string{Program(), "relay"}, Runbook: settings.Runbook}
	o.Host, _ = os.Hostname()
	interval := settings.Interval
	o.Graph = func(ctx context.Context, c evidence.Concern, until time.Time) []byte {
		from := until.Add(-min(until.Sub(c.Since).Abs()+mailPoints*interval, maxMailPoints*interval))
		s := graph.Series{
			Name: c.Name, Unit: string(c.Unit), Source: o.Host, Zone: o.Zone, Points: points(ctx, c, from, until),
			Incidents: []graph.Incident{{From: c.Since, To: until}},
		}
		if c.Cause == evidence.Limit || c.Cause == evidence.Forecast {
			s.Limit = &c.Reference
		}
		if c.Cause == evidence.Forecast {
			s.RunsOut = until.Add(time.Duration(c.TimeLeft * float64(time.Second)))
		}
		var png bytes.Buffer
		if len(s.Points) == 0 || graph.Small(&png, s) != nil {
			return nil
		}
		return png.Bytes()
	}
	return o
}

// envdCommand is what a reader of the mail types to reach this daemon.
func envdCommand(dirs statedir.Dirs) string {
	if root, ok := strings.CutSuffix(dirs.Daemon, "/envd"); ok && dirs == statedir.Under(root) {
		return "envd --state-dir '" + strings.ReplaceAll(root, "'", `'\''`) + "'"
	}
	if statedir.IsSystemUser(os.Geteuid()) {
		return "sudo envd"
	}
	return "envd"
}

func (d *daemon) recentPoints(ctx context.Context, c evidence.Concern, from, to time.Time) (points []graph.Point) {
	// A graph that cannot be read whole shows what could.
	_ = d.archive.Read(ctx, []string{c.Name}, from, to, func(page archive.Page) error {
		for _, h := range page.Series {
			for i, t := range h.Times {
				points = append(points, graph.Point{Time: time.UnixMilli(t), Value: h.Values[i]})
			}
		}
		return nil
	})
	times := make([]time.Time, len(points))
	for i, p := range points {
		times[i] = p.Time
	}
	bands, _ := d.archive.Expect(c.Name, times)
	for i, band := range bands {
		if p := &points[i]; band.Known {
			p.Expected, p.Below, p.Above, p.Level = band.Expected, band.Below, band.Above, learn.Normal
		}
	}
	return points
}

// Delivery is how a test alert fared at one destination.
type Delivery struct {
	Destination string `json:"destination"`
	// Recipients are the addresses that mail reached.
	Recipients []string `json:"recipients,omitempty"`
	Error      string   `json:"error,omitempty"`
}

// SendTestAlert sends an invented incident to every destination, once, as the daemon would.
func SendTestAlert(ctx context.Context, settings *config.Config, now time.Time) ([]Delivery, error) {
	destinations := settings.Alerts.Destinations.Destinations(newOrigin(settings, statedir.Dirs{}, inventedHistory))
	heartbeat := settings.Alerts.Destinations.Heartbeat
	if heartbeat.Period() > 0 {
		destinations = append(destinations, notify.Destination{Name: "heartbeat", Deliver: func(ctx context.Context, _ outbox.Item) ([]string, error) { return nil, heartbeat.Beat(ctx) }})
	}
	if len(destinations) == 0 {
		return nil, query.BadInput("alerts go nowhere; add [mail] or [[notify]] to %s", settings.File())
	}
	concern := evidence.Concern{
		Name: "cpu", Cause: evidence.Anomaly, Unit: units.Percent, Direction: learn.High.String(), Since: now.Add(-10 * time.Minute),
		Value: 92, Peak: 92, Reference: 20, Reason: "a real alert says here how rare this is for the time of the week.",
	}
	id := fmt.Sprint("test-", now.UnixMilli())
	notice := alert.Notice{ID: id + "-1", Incident: id, Kind: alert.Test, Severity: evidence.Warning, Time: now, Start: concern.Since, Concerns: []evidence.Concern{concern}}
	deliveries := make([]Delivery, len(destinations))
	for i, to := range destinations {
		reached, err := to.Deliver(ctx, outbox.Item{Notice: notice})
		if deliveries[i] = (Delivery{Destination: to.Name, Recipients: reached}); err != nil {
			deliveries[i].Error = err.Error()
		}
	}
	return deliveries, nil
}

func inventedHistory(_ context.Context, c evidence.Concern, from, to time.Time) (points []graph.Point) {
	for t := from; !t.After(to); t = t.Add(to.Sub(from) / mailPoints) {
		p := graph.Point{Time: t, Value: c.Reference + 3*math.Sin(float64(len(points)*len(points))), Expected: c.Reference, Below: 3, Above: 3, Level: learn.Normal}
		if !t.Before(c.Since) {
			p.Value, p.Level = c.Peak, learn.Anomalous
		}
		points = append(points, p)
	}
	return points
}
