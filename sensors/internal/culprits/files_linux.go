package culprits

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/sensors/internal/procs"
)

const (
	// surveyLimit bounds the first and the last reading of open files.
	surveyLimit = 500 * time.Millisecond
	// maxOpenFiles bounds the memory of a watch.
	maxOpenFiles = 16384
	// A process is read at every glance if it is among the first maxActive that work, and has few descriptors.
	maxActive      = 64
	fewDescriptors = 128
)

// fileWatch follows open files through a look, since the kernel does not say to which filesystem a process's I/O goes.
type fileWatch struct {
	dir     *procDir
	mounts  *mountTable
	start   time.Time
	targets map[series.Subject]target
	walks   map[series.Subject]*walk

	files map[fileKey]*openFile
	uses  map[useKey]*fileUse
	// descriptors counts those of each process that has been read.
	descriptors map[int]int
	active      []*process
	// cut is true if time or room ran out.
	cut bool
}

type fileKey struct{ device, inode uint64 }

// openFile is a regular file or a block device, as it was first and last seen.
type openFile struct {
	on          filesystem
	path        string
	first, last fileStatus
}

type useKey struct {
	pid  int
	file *openFile
}

// fileUse is one process's hold on one file.
type fileUse struct {
	process  *process
	writable bool
	// number and position are those of its first descriptor of the file, and moved whether that has read or written since.
	number   string
	position uint64
	moved    bool
}

// watchFiles reads every process's open files, the newest process's first, and begins the walks of filesystems.
func watchFiles(ctx context.Context, root string, d *procDir, processes table, subjects []series.Subject) *fileWatch {
	mounts, _ := readMountTable(d.path) // Without it no target is found, and the evidence says so.
	w := &fileWatch{
		dir: d, mounts: mounts, start: time.Now(), targets: map[series.Subject]target{}, walks: map[series.Subject]*walk{},
		files: map[fileKey]*openFile{}, uses: map[useKey]*fileUse{}, descriptors: map[int]int{},
	}
	for _, subject := range subjects {
		w.targets[subject] = mounts.target(root, subject)
	}
	w.survey(ctx, processes.newestFirst())
	for subject, t := range w.targets {
		if subject.Kind == series.Mount && len(t.filesystems) > 0 {
			w.walks[subject] = startWalk(ctx, subject.Name, mounts, w.writtenPaths(t), w.start)
		}
	}
	return w
}

func (w *fileWatch) survey(ctx context.Context, processes []*process) {
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	for _, p := range processes {
		w.read(ctx, p)
	}
	w.cut = w.cut || ctx.Err() != nil
}

// writtenPaths are where a walk is likeliest to find growth.
func (w *fileWatch) writtenPaths(t target) (paths []string) {
	for _, f := range w.files {
		if t.has(f) && len(paths) < maxActive && w.start.Sub(f.last.modified) < time.Minute {
			paths = append(paths, f.path)
		}
	}
	return paths
}

func (t target) has(f *openFile) bool {
	return slices.Contains(t.filesystems, f.on) || slices.Contains(t.devices, f.path)
}

func (w *fileWatch) read(ctx context.Context, p *process) {
	dir, count := w.dir.file(p.pid, ""), 0
	for number, path := range procs.Descriptors(ctx, dir) {
		if count++; strings.HasPrefix(path, "/") && path != "/dev/null" {
			w.readDescriptor(p, number, path)
		}
	}
	w.descriptors[p.pid] = count
}

func (w *fileWatch) readDescriptor(p *process, number, path string) {
	info, err := w.dir.read(p.pid, "/fdinfo/"+number)
	if err != nil {
		return
	}
	position, flags, mountID := fdinfoField(info, "pos:", 10), fdinfoField(info, "flags:", 8), fdinfoField(info, "mnt_id:", 10)
	seen := openFile{on: w.mounts.lookUp(int(mountID), w.dir.file(p.pid, "")), path: path}
	// Any other filesystem may be a server's that does not answer.
	wanted := w.mounts.onDisk[seen.on]
	for _, t := range w.targets {
		wanted = wanted || t.has(&seen)
	}
	if !wanted {
		return
	}
	status, err := statFile(unix.AT_FDCWD, w.dir.file(p.pid, "/fd/"+number), 0)
	if err != nil || status.kind != unix.S_IFREG && status.kind != unix.S_IFBLK {
		return
	}
	if len(w.uses) >= maxOpenFiles {
		w.cut = true
	}
	f := w.files[status.key]
	if f == nil || !f.first.born.Equal(status.born) { // An inode's number is used again at once.
		if f = new(seen); len(w.uses) >= maxOpenFiles || !w.stillLinks(p, number, path) {
			return
		}
		if f.first, w.files[status.key] = status, f; status.born.After(w.start) {
			f.first.bytes = 0
		}
	}
	f.last = status
	use := w.uses[useKey{p.pid, f}]
	if use == nil && len(w.uses) < maxOpenFiles {
		use = &fileUse{process: p, number: number, position: position}
		w.uses[useKey{p.pid, f}] = use
	}
	if use != nil {
		use.writable = use.writable || flags&unix.O_ACCMODE != unix.O_RDONLY
		use.moved = use.moved || number == use.number && position != use.position
	}
}

// stillLinks guards against a descriptor that was opened anew, on another filesystem, while it was being read.
func (w *fileWatch) stillLinks(p *process, number, path string) bool {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlink(w.dir.file(p.pid, "/fd/"+number), buffer[:])
	return err == nil && string(buffer[:n]) == path
}

// fdinfoField reads a line of /proc/PID/fdinfo/N, or gives zero.
func fdinfoField(info []byte, name string, base int) uint64 {
	for line := range bytes.Lines(info) {
		if value, ok := bytes.CutPrefix(line, []byte(name)); ok {
			n, _ := strconv.ParseUint(string(bytes.TrimSpace(value)), base, 64)
			return n
		}
	}
	return 0
}

// glance catches files that are open only for a moment: those of processes that work, and of new ones.
func (w *fileWatch) glance(ctx context.Context, number int, l *Look, newcomers []*process) {
	if number == glances/2 {
		w.findActive(ctx, l.first)
	}
	ctx, cancel := context.WithTimeout(ctx, window/glances)
	defer cancel()
	for _, p := range slices.Concat(newcomers, w.active) {
		w.read(ctx, p)
	}
}

func (w *fileWatch) findActive(ctx context.Context, first table) {
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	for _, before := range first.newestFirst() {
		if count := w.descriptors[before.pid]; count == 0 || count > fewDescriptors {
			continue
		} else if len(w.active) == maxActive || ctx.Err() != nil {
			return
		}
		if now, err := w.dir.stat(before.pid); err == nil && !w.dir.addDiskBytes(now) && (now.ticks > before.ticks || now.written > before.written) {
			w.active = append(w.active, before)
		}
	}
}

// finish reads the files of those processes again that had any or have worked, and waits for the walks.
func (w *fileWatch) finish(ctx context.Context, l *Look) (busy time.Duration) {
	holds := map[int]bool{}
	for key := range w.uses {
		holds[key.pid] = true
	}
	w.survey(ctx, slices.DeleteFunc(l.second.newestFirst(), func(p *process) bool {
		before := l.first.same(p)
		return !holds[p.pid] && before != nil && before.written == p.written && before.diskBytes == p.diskBytes
	}))
	for _, f := range w.files {
		// One that has been closed may have grown since it was seen. The walk has shown its filesystem to answer.
		for _, walk := range w.walks {
			if m := w.mounts.holding(f.path); m != nil && m.Mountpoint == walk.point {
				if now, err := statFile(unix.AT_FDCWD, f.path, unix.AT_SYMLINK_NOFOLLOW); err == nil && now.key == f.last.key {
					f.last = now
				}
			}
		}
	}
	for _, walk := range w.walks {
		busy += walk.wait()
	}
	return busy
}

func (f *openFile) grown() float64 { return max(0, f.last.bytes-f.first.bytes) }

// holders returns, for each file of the target, the processes that hold it and whether they moved in it, and also the
// processes that were seen to use other storage. A child that has ended counts for the ancestor that has its I/O.
func (w *fileWatch) holders(l *Look, t target, readersToo bool) (holders map[*openFile]map[*process]bool, elsewhere map[*process]bool) {
	holders, elsewhere = map[*openFile]map[*process]bool{}, map[*process]bool{}
	for key, use := range w.uses {
		p, file := l.second.same(use.process), key.file
		if ancestor := l.forker(use.process); p == nil && ancestor != nil {
			p = l.second.same(ancestor)
		}
		switch {
		case p == nil:
		case !t.has(file):
			elsewhere[p] = elsewhere[p] || use.moved || use.writable && (file.grown() > 0 || file.last.modified.After(w.start))
		case use.writable || readersToo:
			if holders[file] == nil {
				holders[file] = map[*process]bool{}
			}
			holders[file][p] = holders[file][p] || use.moved || file.last.born.After(w.start)
		}
	}
	return holders, elsewhere
}

// values gives the processes' shares of what happened to one filesystem or disk, a second.
func (w *fileWatch) values(l *Look, f Focus) map[*process]float64 {
	t := w.targets[f.On]
	files, elsewhere := w.holders(l, t, f.By == evidence.Disk)
	if f.By == evidence.Disk {
		return w.diskUsers(l, t, files, elsewhere)
	}
	// Ticks count for little beside bytes, and show the work of one that only allocates or makes empty files.
	values, work := map[*process]float64{}, l.rise(func(p *process) uint64 { return p.written + p.diskBytes + p.ticks })
	for file, holders := range files {
		amount, total := file.grown(), 0.0
		if f.By == evidence.Created {
			if amount = 0; file.last.born.After(w.start) {
				amount = 1
			}
		}
		alone := len(holders) == 1
		// Holding a file is not writing it, and processes that inherited one descriptor all seem to move in it.
		for p, moved := range holders {
			if sure := moved && alone; amount == 0 || !sure && (work[p] == 0 || elsewhere[p]) {
				delete(holders, p)
			}
		}
		for p := range holders {
			total += work[p] + 1
		}
		for p := range holders {
			values[p] += amount * (work[p] + 1) / total / l.span.Seconds()
		}
	}
	return values
}

// diskUsers keeps the processes whose disk I/O can only have gone to the target.
func (w *fileWatch) diskUsers(l *Look, t target, files map[*openFile]map[*process]bool, elsewhere map[*process]bool) map[*process]float64 {
	all, onlyDisk := l.values(evidence.Disk), len(t.filesystems) > 0
	for other := range w.mounts.onDisk {
		onlyDisk = onlyDisk && slices.Contains(t.filesystems, other)
	}
	if onlyDisk && len(w.mounts.onDisk) > 0 {
		return all
	}
	values := map[*process]float64{}
	for _, holders := range files {
		for p := range holders {
			if all[p] > 0 && !elsewhere[p] {
				values[p] = all[p]
			}
		}
	}
	return values
}

// describe adds the files and folders that grew, and what was not seen.
func (w *fileWatch) describe(report *evidence.Processes, l *Look, f Focus) {
	t := w.targets[f.On]
	switch {
	case len(t.filesystems) == 0:
		report.Unseen = append(report.Unseen, "who uses "+label(f.On.Name)+", which was not found")
	case w.cut:
		report.Unseen = append(report.Unseen, "some open files, for lack of time or room")
	case f.By == evidence.Disk && len(report.Commands) == 0:
		report.Unseen = append(report.Unseen, "processes that also use another disk, or have no file open on this one")
	}
	walk := w.walks[f.On]
	if walk == nil {
		return
	}
	files := walk.files()
	for _, open := range w.files {
		if t.has(open) && (open.grown() > 0 || open.last.links == 0 && open.last.bytes >= leastListed) {
			files = append(files, grownFile(open.path, open.last, open.grown()/l.span.Seconds(), w.start))
		}
	}
	if report.Folders = walk.folders(f.By); f.By == evidence.Growth {
		report.Files = topFiles(files, w.start)
	}
	report.Unseen = append(report.Unseen, walk.unseen()...)
}
