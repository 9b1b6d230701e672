package envd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/demo"
	"homeostat/envd/internal/pipeline"
	"homeostat/envd/internal/timeline"
	"homeostat/envd/query"
	"homeostat/internal/state/statedir"
	"homeostat/sensors"
)

// demoHost is a simulated host, which has no settings and never boots.
type demoHost struct{ *demo.Host }

func (demoHost) Reconfigure(sensors.Settings) error { return nil }
func (demoHost) Names() map[string]string           { return nil }
func (demoHost) BootTime() (time.Time, bool)        { return time.Time{}, false }
func (demoHost) Close() error                       { return nil }

// DemoOptions say where to serve a simulated host.
type DemoOptions struct {
	// Folder must be empty or not exist. With none, a temporary one is made.
	Folder string
	Listen string
	// Logf receives a line for each change worth knowing, once history is built.
	Logf func(format string, args ...any)
	// Ready is called once, with the state folder and the page's link, which is empty if there is no page.
	Ready func(folder, link string)
}

// Demo gives a simulated host eight weeks of history, and runs the daemon on it until ctx ends.
// It then removes all that it wrote. A bad option is a query.InputError.
func Demo(ctx context.Context, o DemoOptions) (err error) {
	settings := config.Default()
	if err := settings.Override(config.Flags{Interval: demo.Interval, Listen: o.Listen}); err != nil {
		return query.BadInput("%w", err)
	}
	folder, remove, err := scratchFolder(o.Folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()

	link, logf := "", func(string, ...any) {}
	options := Options{
		Dirs: statedir.Under(folder), Config: settings,
		Logf:    func(format string, args ...any) { logf(format, args...) },
		Serving: func(served string) { link = served },
		Started: func(query.Status) { logf = o.Logf; o.Ready(folder, link) },
	}
	d, err := openDemo(ctx, options)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	return d.serve(ctx, options)
}

// scratchFolder never hands out a folder that holds anything, so remove takes only the demo's own files.
func scratchFolder(asked string) (folder string, remove func() error, err error) {
	if asked == "" {
		folder, err = os.MkdirTemp("", "homeostat-demo-")
		return folder, func() error { return os.RemoveAll(folder) }, err
	}
	entries, err := os.ReadDir(asked)
	isNew := errors.Is(err, fs.ErrNotExist)
	if !isNew && (err != nil || len(entries) > 0) {
		return "", nil, query.BadInput("%s is not an empty folder, and simulated history must not mix with any other; leave out --state-dir", asked)
	}
	dirs, err := statedir.Resolve(asked)
	return asked, func() error {
		err := errors.Join(os.RemoveAll(dirs.Daemon), os.RemoveAll(dirs.Run), os.RemoveAll(dirs.Agent))
		if isNew {
			_ = os.Remove(asked) // It stays if the user has put pictures there.
		}
		return err
	}, err
}

func openDemo(ctx context.Context, o Options) (*daemon, error) {
	const surveyTime = 2 * time.Second
	now := time.Now()
	survey, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	simulated, err := demo.NewHost(survey, now)
	if err == nil {
		err = o.Dirs.MakeForDaemon()
	}
	if err != nil {
		return nil, err
	}
	w := realWorld()
	w.simulated, w.inspector = true, demo.Inspector{Host: simulated}
	w.newHost = func(sensors.Settings) (host, error) { return demoHost{simulated}, nil }
	d, err := open(o, w)
	if err != nil {
		return nil, err
	}
	if err := d.archive.Seed(ctx, now, simulated.Past(now), func(round *pipeline.Round) timeline.Notes {
		made := simulated.Repairs(round.Time)
		if now.Sub(round.Time) <= demo.Judged {
			if d.record(round, &archive.Sample{Repairs: made}); d.recorder.Looked() != nil {
				<-d.recorder.Looked()
				d.saveEvidence()
			}
		}
		return timeline.Notes{Processes: simulated.Processes(round.Time), Repairs: made}
	}); err != nil {
		return nil, errors.Join(fmt.Errorf("build the simulated history: %w", err), d.close())
	}
	return d, nil
}
