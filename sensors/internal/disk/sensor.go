// Package disk measures free space and inodes on each real filesystem.
package disk

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

// The names of the root filesystem's observables, and the beginnings of all others.
const (
	SpaceName  = "diskfree"
	InodesName = "inodesfree"
)

const (
	// patience is the longest that one filesystem may hold up the others.
	patience = time.Second
	// timeout is how late a filesystem's answer may come and still be used.
	timeout        = 5 * time.Second
	minPercentFree = 5.0
)

// Usage is what statfs says of a filesystem. Available is the part of Free open to ordinary users.
type Usage struct {
	Blocks, Free, Available uint64
	Inodes, FreeInodes      uint64
}

// Sensor asks each filesystem apart, so that one dead server hides only its own mount.
type Sensor struct {
	names  *sensing.Names
	statfs func(path string) (Usage, error)
	// watches is by mount point. One that hangs is kept after unmounting, until it returns.
	watches map[string]*watch
}

type watch struct {
	point         string
	space, inodes series.Observable
	call          sensing.Call[Usage]
	noInodes      bool
}

// New returns a sensor that takes the names of mount points from names. Statfs is the real statfs.
func New(names *sensing.Names, statfs func(path string) (Usage, error)) *Sensor {
	return &Sensor{names: names, statfs: statfs, watches: map[string]*watch{}}
}

// Observables implements sensing.Sensor. Each other filesystem adds its name to these.
func (*Sensor) Observables() []series.Observable {
	root := newWatch("/", "")
	return []series.Observable{root.space, root.inodes}
}

func newWatch(point, label string) *watch {
	free := func(name string, resource series.Resource, what string) series.Observable {
		return series.Observable{
			Name: name, Resource: resource, Description: what + " " + plaintext.Safe(point), Unit: units.Percent,
			MinChange: 5, Harmless: series.Directions{High: true}, LimitBelow: new(minPercentFree), RunsOut: series.Bound{Direction: "low"},
		}.Of(series.Subject{Kind: series.Mount, Name: point, Label: label})
	}
	return &watch{point: point, space: free(SpaceName, series.DiskSpace, "Space left for ordinary users on"), inodes: free(InodesName, series.Inodes, "Inodes left on")}
}

// Read implements sensing.Sensor.
func (s *Sensor) Read(ctx context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	mounts, err := readMounts(round)
	if err != nil {
		return report, sensing.Failf("cannot list filesystems", "%w; check that /proc is mounted", err)
	}
	watches := s.watch(realMounts(mounts), round, &report)
	wait := min(round.Budget/2, patience)
	for _, w := range watches {
		w.call.Begin(wait, timeout, func() (Usage, error) { return s.statfs(round.Path(w.point)) })
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for _, w := range watches {
		w.collect(ctx, &report)
	}
	return report, nil
}

// watch returns a watch for each mount point that is wanted and has room.
func (s *Sensor) watch(mounts []mount, round sensing.Round, report *sensing.Report) []*watch {
	var watches []*watch
	kept, leftOut := map[string]*watch{}, 0
	for _, m := range mounts {
		point, label := m.point, ""
		if point != "/" {
			if !s.names.Has(point) && newWatch(point, sensing.Plain(point)).isOff(round.Off) {
				continue // without taking up a name
			}
			var ok bool
			if label, ok = s.names.Name(point, round.Now()); !ok {
				leftOut++
				continue
			}
		}
		w := s.watches[point]
		if w == nil {
			w = newWatch(point, label)
		}
		if w.isOff(round.Off) {
			continue
		}
		kept[point] = w
		w.setLimit(m.canFill())
		watches = append(watches, w)
	}
	for point, w := range s.watches {
		if w.call.Busy() {
			kept[point] = w
		}
	}
	s.watches = kept
	if leftOut > 0 {
		report.Notef("%d filesystems are not watched, as the limit is %d besides /; switch off unwanted ones to make room within a day",
			leftOut, sensing.MaxInstances)
	}
	return watches
}

func (w *watch) setLimit(wanted bool) {
	var limit *float64
	if wanted {
		limit = new(minPercentFree)
	}
	w.space.LimitBelow, w.inodes.LimitBelow = limit, limit
}

func (w *watch) isOff(off series.Globs) bool { return off.Has(w.space.Name) && off.Has(w.inodes.Name) }

func (w *watch) collect(ctx context.Context, report *sensing.Report) {
	outcome, answered := w.call.Await(ctx)
	switch {
	case !answered:
		report.Problemf("%s does not answer; check its disk or server, or unmount it", w.point)
	case errors.Is(outcome.Err, fs.ErrPermission):
		report.Notef("%s is not measured, as the daemon's user may not reach it", w.point)
		return
	case errors.Is(outcome.Err, fs.ErrNotExist):
		return // unmounted just now, or covered by a mount above it
	case outcome.Err != nil:
		report.Problemf("%s: %v; check its disk or server, or unmount it", w.point, outcome.Err)
	default:
		w.add(outcome.Value, report)
		return
	}
	report.Add(w.space.Unknown())
	if !w.noInodes {
		report.Add(w.inodes.Unknown())
	}
}

func (w *watch) add(usage Usage, report *sensing.Report) {
	// As in df, blocks reserved for root count as neither used nor free.
	if usable := usage.Blocks - min(usage.Free, usage.Blocks) + usage.Available; usable > 0 {
		report.Add(w.space.Is(100 * float64(usage.Available) / float64(usable)))
	}
	if w.noInodes = usage.Inodes == 0 || usage.FreeInodes > usage.Inodes; !w.noInodes {
		report.Add(w.inodes.Is(100 * float64(usage.FreeInodes) / float64(usage.Inodes)))
	}
}
