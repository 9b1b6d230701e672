package culprits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/text/plaintext"
)

const (
	walkLimit = 1500 * time.Millisecond
	// maxDepth and maxSubfolders, which is for each folder, bound a walk's memory.
	maxDepth      = 32
	maxSubfolders = 4096
	// leastListed is the size in bytes under which a file or a folder explains no lack of space.
	leastListed = 64 << 10
	maxPath     = 200
)

// fileStatus is what statx says.
type fileStatus struct {
	key         fileKey
	kind, links uint32
	// bytes are those that are allocated, so a sparse file counts for what it takes.
	bytes float64
	// born is zero where the filesystem does not keep it.
	born, modified time.Time
}

func statFile(dir int, name string, flags int) (fileStatus, error) {
	var s unix.Statx_t
	err := unix.Statx(dir, name, flags|unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s)
	status := fileStatus{
		key: fileKey{unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino}, kind: uint32(s.Mode) & unix.S_IFMT, links: s.Nlink,
		bytes: 512 * float64(s.Blocks), modified: time.Unix(s.Mtime.Sec, int64(s.Mtime.Nsec)),
	}
	if s.Mask&unix.STATX_BTIME != 0 {
		status.born = time.Unix(s.Btime.Sec, int64(s.Btime.Nsec))
	}
	return status, err
}

// walk searches one filesystem for what is new or has lately been written. It follows no link, and enters no other mount.
// Until done is closed, it belongs to its own goroutine.
type walk struct {
	point       string
	mountPoints map[string]bool
	// likely are paths whose folders go first, since time may run out.
	likely []string
	now    time.Time
	done   chan struct{}

	written            []writtenFile
	byBytes, byEntries []evidence.Grown
	entries, denied    int
	cut                bool
	took               time.Duration
}

type writtenFile struct {
	path   string
	status fileStatus
	at     time.Time
}

func startWalk(ctx context.Context, point string, mounts *mountTable, likely []string, now time.Time) *walk {
	w := &walk{point: point, mountPoints: map[string]bool{}, likely: append(likely, "/var/log", "/tmp", "/home"), now: now, done: make(chan struct{})}
	for _, m := range mounts.own {
		w.mountPoints[m.Mountpoint] = true
	}
	go func() {
		defer close(w.done)
		ctx, cancel := context.WithTimeout(ctx, walkLimit)
		defer cancel()
		start := time.Now()
		w.visit(ctx, unix.AT_FDCWD, point, point, 0)
		w.cut, w.took = w.cut || ctx.Err() != nil, time.Since(start)
	}()
	return w
}

func (w *walk) wait() time.Duration {
	<-w.done
	return w.took
}

// visit returns what is new in a folder and below it. The folder is listed unless one within it has most of that.
func (w *walk) visit(ctx context.Context, parent int, name, path string, depth int) (total evidence.Grown) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		if errors.Is(err, fs.ErrPermission) {
			w.denied++
		}
		return total
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	total, subfolders := w.list(ctx, dir, fd)
	var largest evidence.Grown
	for _, sub := range subfolders {
		if depth == maxDepth || ctx.Err() != nil {
			w.cut = true
			break
		}
		below := w.visit(ctx, fd, filepath.Base(sub.path), sub.path, depth+1)
		total.Bytes, total.Entries = total.Bytes+below.Bytes, total.Entries+below.Entries
		largest.Bytes, largest.Entries = max(largest.Bytes, below.Bytes), max(largest.Entries, below.Entries)
	}
	if total.Path = path; total.Bytes >= leastListed && largest.Bytes < total.Bytes/2 {
		w.byBytes = keepTop(w.byBytes, total, topOthers, func(g evidence.Grown) float64 { return g.Bytes })
	}
	if largest.Entries < total.Entries/2 {
		w.byEntries = keepTop(w.byEntries, total, topOthers, func(g evidence.Grown) float64 { return g.Entries })
	}
	return total
}

// list sums the folder's own new entries, and returns its subfolders in the order in which to visit them.
func (w *walk) list(ctx context.Context, dir *os.File, fd int) (total evidence.Grown, subfolders []writtenFile) {
	for ctx.Err() == nil {
		names, err := dir.Readdirnames(256)
		if err != nil {
			break
		}
		for _, name := range names {
			path := filepath.Join(dir.Name(), name)
			if w.mountPoints[path] {
				continue
			}
			status, err := statFile(fd, name, unix.AT_SYMLINK_NOFOLLOW)
			if w.entries++; err != nil {
				continue
			}
			if w.now.Sub(status.born) < evidence.Lately {
				total.Bytes, total.Entries = total.Bytes+status.bytes, total.Entries+1
			}
			switch entry := (writtenFile{path, status, time.Now()}); {
			case status.kind == unix.S_IFDIR && len(subfolders) < maxSubfolders:
				subfolders = append(subfolders, entry)
			case status.kind == unix.S_IFDIR:
				w.cut = true
			case status.bytes >= leastListed && (w.now.Sub(status.modified) < evidence.Lately || w.now.Sub(status.born) < evidence.Lately):
				w.written = keepTop(w.written, entry, 8*topCommands, func(f writtenFile) float64 { return f.status.bytes })
			}
		}
	}
	unlikely := func(f writtenFile) uint {
		return uint(slices.IndexFunc(w.likely, func(path string) bool { return isWithin(path, f.path) })) // None is the largest.
	}
	slices.SortFunc(subfolders, func(a, b writtenFile) int {
		return cmp.Or(cmp.Compare(unlikely(a), unlikely(b)), b.status.modified.Compare(a.status.modified))
	})
	return total, subfolders
}

// keepTop adds to a list that has the n largest, the largest first.
func keepTop[T any](list []T, item T, n int, size func(T) float64) []T {
	i, _ := slices.BinarySearchFunc(list, size(item), func(kept T, wanted float64) int { return cmp.Compare(wanted, size(kept)) })
	if i >= n {
		return list
	}
	return slices.Insert(list[:min(len(list), n-1)], i, item)
}

// files looks again at the largest that were lately written, to see which still grow.
func (w *walk) files() (files []evidence.Grown) {
	for _, f := range w.written {
		if now, err := statFile(unix.AT_FDCWD, f.path, unix.AT_SYMLINK_NOFOLLOW); err == nil && now.key == f.status.key {
			files = append(files, grownFile(f.path, now, max(0, now.bytes-f.status.bytes)/max(time.Since(f.at), window).Seconds(), w.now))
		}
	}
	return files
}

func grownFile(path string, status fileStatus, rate float64, now time.Time) evidence.Grown {
	g := evidence.Grown{Path: path, Bytes: status.bytes, Rate: rate, Written: status.modified}
	if now.Sub(status.born) < evidence.Lately {
		g.Created = status.born
	}
	return g
}

// topFiles ranks by the likely growth in the last hour, and then by size.
func topFiles(files []evidence.Grown, now time.Time) (top []evidence.Grown) {
	slices.SortFunc(files, func(a, b evidence.Grown) int {
		return cmp.Or(cmp.Compare(b.Hourly(now), a.Hourly(now)), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Rate, a.Rate))
	})
	for _, f := range files {
		if f.Path = shortPath(f.Path); len(top) < topCommands && !slices.ContainsFunc(top, func(g evidence.Grown) bool { return g.Path == f.Path }) {
			top = append(top, f)
		}
	}
	return top
}

func (w *walk) folders(by evidence.Measure) []evidence.Grown {
	folders := slices.Clone(w.byBytes)
	if by == evidence.Created {
		folders = slices.Clone(w.byEntries)
	}
	for i := range folders {
		folders[i].Path = shortPath(folders[i].Path)
	}
	return folders
}

// shortPath keeps both ends of a long path, and makes it safe wherever it is shown.
func shortPath(path string) string {
	if len(path) > maxPath {
		path = strings.ToValidUTF8(path[:maxPath/2]+"…"+path[len(path)-maxPath/2:], "")
	}
	return plaintext.Safe(path)
}

func (w *walk) unseen() (notes []string) {
	if w.cut {
		notes = append(notes, fmt.Sprintf("files after the first %d, for lack of time or room", w.entries))
	}
	if w.denied > 0 {
		notes = append(notes, fmt.Sprintf("%d private folders; that needs root, or CAP_DAC_READ_SEARCH", w.denied))
	}
	return notes
}
