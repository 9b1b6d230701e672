package packets

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/sensors/internal/sockets"
)

const (
	// floodPackets in one block show a flood.
	floodPackets = 256
	// A nap lets a flood fill a third of the ring. Waking for each block costs a cold cache, and a goroutine
	// that only ever waits in poll(2) has the runtime check on it all the time.
	napPackets = 10_000
	longestNap = 40 * time.Millisecond
)

// capture has one goroutine that empties the ring, and one that follows the host's interfaces.
type capture struct {
	options Options
	now     func() time.Time
	changes *os.File
	// ended is closed once the ring is.
	ended chan struct{}

	mu   sync.Mutex
	ring *ring
	// err is why the capture has to end. Once it is set, only the reading goroutine touches the ring.
	err       error
	router    router
	weighting weighting
	throttle  throttle
	current   period
	began     time.Time
	// weight is the sum over the current period's packets.
	weight float64
	// wanted is set while a sample waits for the packets before end, which is when it was taken.
	wanted  chan period
	end     uint32
	endTime time.Time
}

func startCapture(services []sockets.Service, options Options, delay time.Duration, now func() time.Time) (*capture, *topology, error) {
	ring, err := openRing(delay)
	if err != nil {
		return nil, nil, err
	}
	c := &capture{
		options: options, now: now, began: now(), ring: ring, ended: make(chan struct{}),
		router: router{counter: newCounter(services)}, weighting: weighting{oneIn: 1, nextOneIn: 1}, throttle: newThrottle(options.CPUPercent),
	}
	if c.changes, err = openChanges(); err != nil {
		ring.close()
		return nil, nil, err
	}
	if err := c.survey(); err != nil {
		ring.close()
		return nil, nil, errors.Join(err, c.changes.Close())
	}
	first := c.router.topology
	go c.drain(min(longestNap, delay))
	go c.follow()
	return c, first, nil
}

// close returns at once. The reading goroutine frees the ring, which it may be waiting on.
func (c *capture) close() { c.fail(os.ErrClosed) }

func (c *capture) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = cmp.Or(c.err, err)
}

func (c *capture) follow() {
	for awaitChange(c.changes) == nil {
		began := time.Now()
		if err := c.survey(); err != nil {
			c.fail(err)
			return
		}
		// Where containers come and go all the time, the pause bounds what this costs.
		time.Sleep(min(50*time.Since(began), time.Second))
	}
}

// survey reads the host's links and addresses afresh.
func (c *capture) survey() error {
	t, err := readTopology(c.options)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err = cmp.Or(c.err, err); err != nil {
		return err
	}
	c.router.topology = t
	return c.refilter()
}

func (c *capture) refilter() error {
	program, err := filter(c.router.topology, c.throttle.oneIn)
	if err != nil {
		return err
	}
	return c.ring.setFilter(program)
}

func (c *capture) drain(longest time.Duration) {
	// With a thread to itself, the goroutine's CPU time can be read.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	mark := stepStart{at: time.Now(), used: threadTime()}
	napped, readSince := mark.at, uint32(0)
	for going := true; going; {
		err := c.ring.await()
		c.mu.Lock()
		var read uint32
		for f := range c.ring.frames() {
			c.count(f)
			read++
		}
		mark.packets, readSince = mark.packets+read, readSince+read
		c.err = cmp.Or(c.err, err, c.adjustSampling(&mark))
		going = c.err == nil
		c.mu.Unlock()
		if going && read >= floodPackets && !c.ring.ready() {
			now := time.Now()
			nap := min(longest, now.Sub(napped)/time.Duration(readSince)*napPackets)
			napped, readSince = now, 0
			_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(nap))), nil) // time.Sleep would wake two more threads.
		}
	}
	c.ring.close()
	_ = c.changes.Close() // only read
	close(c.ended)
}

func (c *capture) count(f *frame) {
	weight := c.weighting.next()
	c.weight += weight
	c.current.read++
	c.current.oneIn = max(c.current.oneIn, c.weighting.oneIn)
	packet, etherType, at := f.packet(), f.etherType(), f.metadata()
	var h header
	// Recent kernels give the innermost type, though an inner tag still comes first.
	innerTag := at.tagged && len(packet) >= 4 && bigEndian.Uint16(packet[2:]) == etherType
	if innerTag && h.decode(etherVLAN, packet) || h.decode(etherType, packet) {
		c.router.see(&h, &at, weight)
		c.current.merged = c.current.merged || c.router.topology.merged(at.link, int(f.Len))
	}
	c.deliver()
}

// cut ends the period now, and waits for those of its packets that the kernel has yet to hand over.
func (c *capture) cut(ctx context.Context) (period, error) {
	wanted := make(chan period, 1)
	c.mu.Lock()
	err := c.err
	if err == nil {
		err = c.readKernelCounts()
		c.wanted, c.end, c.endTime = wanted, c.weighting.queued, c.now()
		c.deliver()
	}
	c.mu.Unlock()
	if err != nil {
		return period{}, err
	}
	select {
	case p := <-wanted:
		return p, nil
	case <-c.ended:
		return period{}, c.err
	case <-ctx.Done():
		return period{}, ctx.Err()
	}
}

// deliver hands the period to the sample that waits, if it is complete.
func (c *capture) deliver() {
	if c.wanted == nil || !c.weighting.reached(c.end) {
		return
	}
	p := c.current
	p.flows, p.span, p.topology, p.scale = c.router.take(), c.endTime.Sub(c.began), c.router.topology, 1
	if c.weight > 0 {
		p.scale, c.weighting.unassigned = 1+c.weighting.unassigned/c.weight, 0
	}
	c.wanted <- p
	c.wanted, c.current, c.weight, c.began = nil, period{}, 0, c.endTime
}

// readKernelCounts brings the weighting up to date with the kernel.
func (c *capture) readKernelCounts() error {
	err := c.ring.updateCounts()
	c.current.dropped += int64(c.weighting.update(c.ring.seen, c.ring.dropped))
	return err
}

// stepStart marks the start of the throttle's present step.
type stepStart struct {
	at      time.Time
	used    time.Duration
	packets uint32
}

func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // fails only for an unknown clock
	return time.Duration(t.Nano())
}

// adjustSampling looks for drops, and keeps to the CPU ceiling.
func (c *capture) adjustSampling(mark *stepStart) error {
	if time.Since(mark.at) >= throttleStep && c.weighting.settled() {
		now := stepStart{at: time.Now(), used: threadTime()}
		c.throttle.step(now.at.Sub(mark.at), now.used-mark.used, mark.packets)
		*mark = now
	}
	if err := c.readKernelCounts(); err != nil || c.throttle.oneIn == c.weighting.nextOneIn {
		return err
	}
	err := errors.Join(c.refilter(), c.readKernelCounts())
	c.weighting.resample(c.throttle.oneIn)
	return err
}
