package timeline

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
	"homeostat/internal/state/atomicfile"
	"homeostat/learn"
)

const (
	// maxBacklog is how many bytes, of all files together, wait in memory while the disk refuses them. Later samples get no frame.
	maxBacklog = 1 << 20
	// drift is the share of a deviation by which a band may move before it is stored again.
	drift = 0.25
	// idleBandAge is how often the band of a series that is not being judged is looked up.
	idleBandAge = 15 * time.Minute
)

// Notes are what is known of a sample besides its round. Any may be missing.
type Notes struct {
	Processes []series.Process
	// Repairs are all the agent's latest, of which those that are new are stored.
	Repairs []repairs.Repair
	Boot    time.Time
}

// Writer appends to the timeline of a state folder whose lock is held. It is not safe for concurrent use.
type Writer struct {
	daemonDir string
	room      func() error
	logf      func(format string, args ...any)
	changes   changeFinder

	// output is being written, unless it has no path. ended are earlier ones that still have a backlog.
	output
	ended []output
	coder coder
	// places finds the mark of a series, and visits has the same order as the marks.
	places map[string]int
	visits []visit
	// prunable is true when a file has been begun since the last pruning.
	prunable bool
}

// output is a file of which written bytes are on disk, and backlog follows them.
type output struct {
	file
	written int64
	backlog []byte
}

// visit has the times of the latest round with a series, and of its latest stored band.
type visit struct{ seen, banded time.Time }

// NewWriter touches no file yet. room fails if nothing more should be put on the disk. logf is told of damage.
func NewWriter(daemonDir string, room func() error, logf func(format string, args ...any)) *Writer {
	return &Writer{daemonDir: daemonDir, room: room, logf: logf, prunable: true}
}

// resume goes on with the latest file if it is whole, so that a restart costs no space.
func (w *Writer) resume(now time.Time) {
	w.places = map[string]int{}
	files, _ := listFiles(w.daemonDir) // Flush reports a folder that cannot be used.
	if files = files[:begunBy(files, now)]; len(files) == 0 {
		return
	}
	latest := files[len(files)-1]
	data, _ := os.ReadFile(latest.path)
	c := &w.coder
	whole := c.read(data, func(f *Frame) bool { w.changes.last = f.Time; return true })
	if !whole {
		w.logf("start: %s is damaged or from a newer envd; from some point on, its samples have no verdicts or processes", latest.path)
		return
	}
	w.file, w.written, w.visits = latest, int64(len(data)), make([]visit, len(c.Marks))
	c.prepareToWrite()
	for i := range c.Marks {
		w.places[c.Marks[i].Name] = i
	}
}

func (w *Writer) begin(now time.Time) {
	w.output = output{file: file{filepath.Join(w.daemonDir, folderName, now.UTC().Format(nameLayout)), now}, backlog: []byte(header)}
	w.prunable = true
	w.coder, w.places, w.visits = coder{}, map[string]int{}, nil
	w.coder.prepareToWrite()
}

func (w *Writer) end() {
	if len(w.backlog) > 0 {
		w.ended = append(w.ended, w.output)
	}
	w.output = output{}
}

func (w *Writer) waiting() int {
	bytes := len(w.backlog)
	for _, o := range w.ended {
		bytes += len(o.backlog)
	}
	return bytes
}

// Add makes the frame of a round, which Flush then writes. It uses the round's models.
func (w *Writer) Add(round *pipeline.Round, notes Notes) {
	if w.places == nil {
		w.resume(round.Time)
	}
	w.changes.observe(round, notes)
	c := &w.coder
	if !round.Time.After(c.Time) || round.Time.Sub(w.first) >= fileSpan || w.written+int64(len(w.backlog)) >= fileBytes {
		w.end()
	}
	if w.waiting() >= maxBacklog && w.Flush() != nil && w.waiting() >= maxBacklog {
		return
	}
	if w.path == "" {
		w.begin(round.Time)
	}
	c.Time, c.Interval, c.Host, c.updates = round.Time, round.Interval, round.Host(), c.updates[:0]
	c.Processes, c.Changes = notes.Processes, w.changes.take()
	for _, s := range round.Series {
		w.update(s, round.Time)
	}
	for i := range c.Marks {
		if m := &c.Marks[i]; m.Level != "" && !w.visits[i].seen.Equal(round.Time) {
			m.Level, m.Direction, c.updates = "", "", append(c.updates, update{i, levelField})
		}
	}
	// Coding writes back what it is given, so it gets nothing that others hold.
	c.Host.Causes, c.Processes, c.data = slices.Clone(c.Host.Causes), slices.Clone(c.Processes), c.data[:0]
	c.frame()
	w.backlog = append(binary.AppendUvarint(w.backlog, uint64(len(c.data))), c.data...)
	w.backlog = binary.BigEndian.AppendUint32(w.backlog, crc32.ChecksumIEEE(c.data))
}

// update brings the mark of a series up to date, and notes which fields that changed.
func (w *Writer) update(s *pipeline.Series, now time.Time) {
	c := &w.coder
	place, known := w.places[s.Name]
	if !known {
		place, w.places[s.Name] = len(c.Marks), len(c.Marks)
		c.Marks, w.visits = append(c.Marks, Mark{}), append(w.visits, visit{})
	}
	m, visit, v, fields := &c.Marks[place], &w.visits[place], &s.Verdict, 0
	visit.seen = now
	identity := Identity{s.Name, s.Family, string(s.Unit), s.Sensor, s.EntropyOf, s.Description, s.Subject, s.Ignored}
	if m.Identity != identity {
		m.Identity, fields = identity, identityField
	}
	if level, direction := s.Level(), v.Direction.String(); m.Level != level || m.Direction != direction {
		m.Level, m.Direction, fields = level, direction, fields|levelField
	}
	if v.Level > learn.Normal {
		m.Score, fields = v.Score, fields|scoreField
	}

	var trouble Trouble
	if reason := s.Reason(); reason != "" {
		if trouble = (Trouble{Reason: reason, Value: s.Value}); s.Soon {
			trouble.TimeLeft = math.Round(s.TimeLeft.Seconds())
		}
	}
	if m.Trouble != trouble {
		m.Trouble, fields = trouble, fields|troubleField
	}

	judged := v.Level != learn.Learning
	if judged && (trouble.Reason != "" || m.Band.driftedFrom(v)) || !judged && now.Sub(visit.banded) >= idleBandAge {
		if band := bandOf(s, now); band != m.Band {
			m.Band, fields = band, fields|bandField
		}
		visit.banded = now
	}

	var classes []feed.Class
	if s.Holding() || trouble.Reason != "" || s.EntropyBand != "" {
		classes = s.Classes()
	}
	same := func(a, b feed.Class) bool { return a.Name == b.Name && a.Until.Equal(b.Until) }
	if incident := s.IncidentID(); incident != m.Incident || !slices.EqualFunc(classes, m.Classes, same) {
		m.Incident, m.Classes, fields = incident, slices.Clone(classes), fields|classesField
	}
	if fields != 0 {
		c.updates = append(c.updates, update{place, fields})
	}
}

// side is the deviation on the side where a value lies.
func (b *Band) side(value float64) *float64 {
	if value < b.Expected {
		return &b.Below
	}
	return &b.Above
}

// Stddev is the deviation by which a value was judged.
func (b Band) Stddev(value float64) float64 { return *b.side(value) }

func (b *Band) driftedFrom(v *learn.Verdict) bool {
	return !b.Known || max(math.Abs(v.Expected-b.Expected), math.Abs(v.Stddev-b.Stddev(v.Value))) > drift*v.Stddev
}

// bandOf takes from the model only what the verdict lacks, since the model has learned the sample by now.
func bandOf(s *pipeline.Series, now time.Time) Band {
	learned := s.Model.Expect(now)
	band := Band{learned.Known, learned.Expected, learned.Below, learned.Above}
	if v := &s.Verdict; v.Level != learn.Learning {
		band.Known, band.Expected = true, v.Expected
		*band.side(v.Value) = v.Stddev
	}
	return band
}

// Flush writes what waits. After a failure, call it again later.
func (w *Writer) Flush() (failure error) {
	if w.waiting() == 0 {
		return nil
	}
	if err := w.room(); err != nil {
		return err
	}
	// An ended file is given up unless it only lacks room, so that it cannot keep later frames out for good.
	var still []output
	for _, o := range w.ended {
		err := o.flush()
		if failure = errors.Join(failure, err); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			still = append(still, o)
		}
	}
	w.ended = still
	return errors.Join(failure, w.flush())
}

// flush leaves no path if the file has lost what the backlog builds on.
func (o *output) flush() error {
	if len(o.backlog) == 0 {
		return nil
	}
	flags := os.O_WRONLY | unix.O_NOFOLLOW
	if o.written == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
		if err := atomicfile.Mkdir(filepath.Dir(o.path), 0o700); err != nil {
			return err
		}
	} else if info, err := os.Lstat(o.path); errors.Is(err, os.ErrNotExist) || err == nil && info.Size() < o.written {
		lost := o.path
		*o = output{}
		return fmt.Errorf("%s was removed or cut short", lost)
	}
	out, err := os.OpenFile(o.path, flags, 0o600)
	if err != nil {
		return err
	}
	// A write that failed half way is made again in the same place.
	_, err = out.WriteAt(o.backlog, o.written)
	if err = errors.Join(err, out.Close()); err == nil {
		o.written, o.backlog = o.written+int64(len(o.backlog)), nil
	}
	return err
}

// Prune deletes the files that end before the oldest sample in history. So, like history, it never consults the clock.
func (w *Writer) Prune(oldest time.Time) error {
	if !w.prunable {
		return nil
	}
	files, err := listFiles(w.daemonDir)
	for _, f := range files[:begunBy(files, oldest.Add(-fileSpan))] {
		err = errors.Join(err, os.Remove(f.path))
	}
	w.prunable = err != nil
	return err
}
