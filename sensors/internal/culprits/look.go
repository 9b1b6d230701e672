package culprits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/proc"
	"homeostat/internal/series"
	"homeostat/sensors/internal/procs"
)

const (
	// window is how long processes are watched for their rates, and glances how often in that
	// time the table is searched for newcomers.
	window  = 400 * time.Millisecond
	glances = 16
	// filesWindow replaces window when open files are watched, so that one write a second is seen.
	filesWindow = 1100 * time.Millisecond
	// maxProcesses bounds a look's memory, at about 200 bytes each.
	maxProcesses = 32768
	// maxNewcomers is the most that one glance reads.
	maxNewcomers = 256
)

// table is processes by ID.
type table map[int]*process

func (t table) newestFirst() []*process {
	return slices.SortedFunc(maps.Values(t), func(a, b *process) int { return cmp.Compare(b.started, a.started) })
}

// Look is the host's processes, seen twice a moment apart.
type Look struct {
	// Busy is the time spent reading, as against waiting.
	Busy time.Duration

	first, second table
	// newcomers started after the first reading. Most may have ended before the second.
	newcomers      table
	span           time.Duration
	forksPerSecond float64
	// files is nil unless a focus is on a filesystem or a disk.
	files                     *fileWatch
	withDisk, withDescriptors bool
	// denied counts the processes whose disk I/O or descriptors were kept from us.
	denied int
	// hidden is true under hidepid, and cut if time or room ran out.
	hidden, cut bool
}

// Take looks at the processes in the /proc under root, for these focuses. When ctx ends it returns what it has seen so far.
func Take(ctx context.Context, root string, focuses []Focus) (*Look, error) {
	d, l := &procDir{path: filepath.Join(root, "proc")}, &Look{newcomers: table{}}
	var storage []series.Subject
	for _, f := range focuses {
		if f.onStorage() {
			storage = append(storage, f.On)
		}
		l.withDisk, l.withDescriptors = l.withDisk || f.By == evidence.Disk || f.onStorage(), l.withDescriptors || f.By == evidence.Descriptors
	}
	start, forks := time.Now(), proc.Forks(d.path)
	// Half of the time is kept for the second reading.
	early := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		early, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	var err error
	if l.first, err = l.scan(early, d, nil); err != nil {
		return nil, err
	}
	_, err = d.read(1, "/stat")
	l.hidden = errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)

	var waited time.Duration
	until := time.Now().Add(window)
	if len(storage) > 0 {
		l.files, until = watchFiles(ctx, root, d, l.first, storage), time.Now().Add(filesWindow)
	}
	for n := 0; !l.cut && time.Now().Before(until) && ctx.Err() == nil; n++ {
		before := time.Now()
		time.Sleep(window / glances)
		waited += time.Since(before)
		if newcomers := l.glance(d); l.files != nil {
			l.files.glance(ctx, n, l, newcomers)
		}
	}
	l.span = time.Since(start)
	if now := proc.Forks(d.path); now > forks {
		l.forksPerSecond = float64(now-forks) / l.span.Seconds()
	}
	l.second, _ = l.scan(ctx, d, l.first) // Without it there are still counts and sizes.
	if l.files != nil {
		l.Busy = l.files.finish(ctx, l)
	}
	l.Busy += time.Since(start) - waited
	return l, nil
}

// scan reads every process, and takes the owners of those in earlier from there.
func (l *Look) scan(ctx context.Context, d *procDir, earlier table) (table, error) {
	found, denied := table{}, 0
	whole, err := d.each(ctx, func(p *process) {
		if old := earlier.same(p); old != nil {
			p.uid, p.unit, p.service = old.uid, old.unit, old.service
		} else if !d.identify(p) {
			return
		}
		if l.withDisk && d.addDiskBytes(p) || l.withDescriptors && earlier == nil && d.addDescriptors(p) {
			denied++
		}
		found[p.pid] = p
	})
	l.cut, l.denied = l.cut || !whole, max(l.denied, denied)
	return found, err
}

// each visits the processes that can be read, and reports whether it got through them all.
func (d *procDir) each(ctx context.Context, visit func(*process)) (whole bool, err error) {
	pids, err := procs.IDs(d.path)
	if err == nil && len(pids) == 0 {
		err = errors.New("none found")
	}
	if err != nil {
		return false, fmt.Errorf("cannot list processes, which needs Linux's /proc: %w", err)
	}
	for n, pid := range pids {
		if n == maxProcesses || ctx.Err() != nil {
			return false, nil
		}
		if p, err := d.stat(pid); err == nil {
			visit(p)
		}
	}
	return true, nil
}

// glance catches children that may not live until the second reading. The newest go first, as they end soonest.
func (l *Look) glance(d *procDir) (caught []*process) {
	pids, _ := procs.IDs(d.path)
	for i, read := len(pids)-1, 0; i >= 0 && read < maxNewcomers; i-- {
		if pid := pids[i]; l.first[pid] == nil && l.newcomers[pid] == nil {
			read++
			if p, err := d.stat(pid); err == nil {
				l.newcomers[pid], caught = p, append(caught, p)
			}
		}
	}
	return caught
}

// same returns the table's entry for p, unless its ID has been given to another process.
func (t table) same(p *process) *process {
	if old := t[p.pid]; old != nil && old.started == p.started {
		return old
	}
	return nil
}

// forker returns the nearest ancestor of a newcomer that was there all through the look, or nil.
func (l *Look) forker(p *process) *process {
	for range 64 { // Reused IDs could make a circle.
		if parent := l.first[p.parent]; parent != nil {
			if l.second.same(parent) != nil {
				return parent
			}
			p = parent
		} else if p = l.newcomers[p.parent]; p == nil {
			break
		}
	}
	return nil
}

// rise returns by how much a counter rose in each process of the second reading. The work of a
// child that came and went counts for its parent, since the kernel adds it there.
func (l *Look) rise(counter func(*process) uint64) map[*process]float64 {
	rises := make(map[int]float64, len(l.second))
	for pid, p := range l.second {
		if old := l.first.same(p); old != nil {
			rises[pid] += float64(counter(p)) - float64(counter(old))
		} else if !l.cut {
			rises[pid] += float64(counter(p))
		}
	}
	for _, old := range l.first {
		if l.second.same(old) != nil {
			continue
		}
		// Whoever collected it was given its whole life's work, most of it from before the look.
		if ancestor := l.forker(old); ancestor != nil {
			rises[ancestor.pid] -= float64(counter(old))
		}
	}
	byProcess := map[*process]float64{}
	for pid, p := range l.second {
		if rises[pid] > 0 {
			byProcess[p] = rises[pid]
		}
	}
	return byProcess
}
