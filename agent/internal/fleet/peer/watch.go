package peer

import (
	"context"
	"strings"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/identity"
)

const (
	sweepInterval = 500 * time.Millisecond
	saveInterval  = 10 * time.Second
	// logLinesPerMinute keeps untrusted clients from filling the log.
	logLinesPerMinute = 20
)

// watch ends the connections of keys that are trusted no longer, and those that overstay, until
// ctx ends or the listener fails.
func (s *Server) watch(ctx context.Context, d *listener, ended <-chan error) error {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	// Saving waits for a lock, which must not hold up a revocation.
	var saver sync.WaitGroup
	defer saver.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	saver.Go(func() { s.keepSightings(ctx) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-ended:
			return err
		case <-ticker.C:
		}
		d.closeIf(func(g *connection) bool {
			if g.key == "" {
				return time.Since(g.since) > 3*s.Limits.Handshake
			}
			_, err := s.store.Find(string(g.key))
			return err != nil || time.Since(g.since) > maxRequestTime
		})
	}
}

// sightings are those that have not been saved yet.
type sightings struct {
	mutex sync.Mutex
	times map[identity.Fingerprint]time.Time
}

func (s *sightings) add(key identity.Fingerprint) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.times == nil {
		s.times = map[identity.Fingerprint]time.Time{}
	}
	s.times[key] = time.Now()
}

func (s *Server) keepSightings(ctx context.Context) {
	for wait := sweepInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if wait = sweepInterval; s.saveSightings() {
			wait = saveInterval
		}
	}
}

// saveSightings reports whether there were any.
func (s *Server) saveSightings() bool {
	s.seen.mutex.Lock()
	times := s.seen.times
	s.seen.times = nil
	s.seen.mutex.Unlock()
	if times == nil {
		return false
	}
	if err := s.store.Saw(times); err != nil {
		s.complain("cannot record who was seen: " + err.Error())
	}
	return true
}

type throttle struct {
	mutex sync.Mutex
	since time.Time
	count int
}

// complain logs what a client can cause at will.
func (s *Server) complain(message string) {
	t := &s.refusals
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if time.Since(t.since) > time.Minute {
		t.since, t.count = time.Now(), 0
	}
	if t.count++; t.count == logLinesPerMinute {
		message += " (no more such messages this minute)"
	}
	if t.count <= logLinesPerMinute {
		s.Log(message)
	}
}

// httpLog takes the log of net/http.
type httpLog struct{ server *Server }

func (c httpLog) Write(line []byte) (int, error) {
	// A check that the port is open is no news.
	if text := strings.TrimSpace(string(line)); !strings.HasSuffix(text, ": EOF") {
		c.server.complain(strings.TrimPrefix(text, "http: "))
	}
	return len(line), nil
}
