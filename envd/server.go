package envd

import (
	"context"
	"encoding/gob"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"homeostat/envd/internal/socket"
	"homeostat/envd/internal/store"
)

const (
	// maxClients bounds the memory that clients can cost. Further ones wait their turn.
	maxClients  = 8
	acceptRetry = 100 * time.Millisecond
)

var errStopped = errors.New("the daemon has stopped; run the command again")

// server gives each client of the socket a session. Only jobs reach the loop, never a client's pace.
type server struct {
	d        *daemon
	jobs     chan func()
	listener *net.UnixListener
	// ctx ends when the loop takes no more jobs.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func newServer(d *daemon) *server {
	ctx, stop := context.WithCancel(context.Background())
	return &server{d: d, jobs: make(chan func()), ctx: ctx, stop: stop}
}

// listen opens the socket, unless it is open. On a full disk that may take several tries.
func (s *server) listen() {
	if s.listener != nil {
		if _, err := os.Lstat(socket.Path(s.d.dirs.Daemon)); err == nil {
			return
		}
		_ = s.listener.Close()
	}
	listener, err := socket.Listen(s.d.dirs.Daemon)
	s.d.notices.fault("socket", "other commands cannot reach history", err)
	if s.listener = listener; err == nil {
		s.running.Go(func() { s.accept(listener) })
	}
}

func (s *server) accept(listener net.Listener) {
	places := make(chan struct{}, maxClients)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptRetry)
			continue
		}
		places <- struct{}{}
		s.running.Go(func() {
			s.serve(conn)
			<-places
		})
	}
}

func (s *server) serve(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	session := s.newSession()
	defer session.close()
	in, out := gob.NewDecoder(conn), gob.NewEncoder(conn)
	for {
		var q request
		if in.Decode(&q) != nil {
			return
		}
		r, err := session.call(s.ctx, q, func(batch store.Series) error { return out.Encode(reply{Samples: &batch}) })
		if err != nil {
			r = reply{Error: err.Error()}
		}
		if out.Encode(r) != nil {
			return
		}
	}
}

// newSession also serves a client inside the daemon's own process.
func (s *server) newSession() *session {
	return &session{d: s.d, inLoop: func(job func() error) error {
		result := make(chan error, 1)
		select {
		case s.jobs <- func() { result <- job() }:
			return <-result
		case <-s.ctx.Done():
			return errStopped
		}
	}}
}

// close ends every session. Call it after the loop.
func (s *server) close() {
	s.stop()
	if s.listener != nil {
		_ = s.listener.Close()
	}
	if s.d.folder.Held() { // Otherwise the socket there may be another daemon's.
		_ = os.Remove(socket.Path(s.d.dirs.Daemon))
	}
	s.running.Wait()
}
