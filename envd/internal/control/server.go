// Package control lets commands reach the archive: through a Unix socket in the daemon's folder, which only its
// user and root can open, or with the daemon down by opening the archive themselves. Both speak the same protocol.
package control

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/store"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
)

const (
	// protocolVersion changes when a request or reply changes its meaning.
	protocolVersion = 2
	// maxClients bounds the memory that clients can cost. Further ones wait their turn.
	maxClients  = 8
	acceptRetry = 100 * time.Millisecond
)

type operation int

const (
	opOverview operation = iota + 1
	opRead
	opModel
	opForget
	opUnforget
	opBeginImport
	opStage
	opCommitImport
	opDropImport
	opTraffic
)

// request and reply travel in gob.
type request struct {
	Version int
	Op      operation
	// Name is the observable for opModel and opTraffic.
	Name string
	// Names, After and Through are as for archive.Read.
	Names          []string
	After, Through time.Time
	Period         series.Period
	Piece          []series.History
}

// reply answers a request. Before it, opRead sends any number of replies that have only a Page.
type reply struct {
	Error    string
	Page     *archive.Page
	Overview Overview
	Model    []byte
	Traffic  *evidence.Traffic
	Room     store.Room
	Added    []int
	Changed  bool
}

// Overview is the archive's, with who stands behind it.
type Overview struct {
	archive.Overview
	// Simulated is set by the daemon of `envd demo`.
	Simulated bool
}

// Service is what clients are served.
type Service struct {
	Archive *archive.Archive
	Now     func() time.Time
	// PeakTraffic is nil unless a daemon is sampling.
	PeakTraffic func(observable string, now time.Time) *evidence.Traffic
	Simulated   bool
}

// Server gives each client of the socket a session. No client's pace reaches the sampling loop.
type Server struct {
	service  Service
	dir      string
	listener *net.UnixListener
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// NewServer serves nobody until Listen is called.
func NewServer(daemonDir string, service Service) *Server {
	ctx, stop := context.WithCancel(context.Background())
	return &Server{service: service, dir: daemonDir, ctx: ctx, stop: stop}
}

// Listen opens the socket, unless it is open. On a full disk that may take several tries.
func (s *Server) Listen() error {
	if s.listener != nil {
		if _, err := os.Lstat(socketPath(s.dir)); err == nil {
			return nil
		}
		_ = s.listener.Close()
	}
	listener, err := listen(s.dir)
	if s.listener = listener; err == nil {
		s.running.Go(func() { s.accept(listener) })
	}
	return err
}

func (s *Server) accept(listener net.Listener) {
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
			s.service.serve(s.ctx, conn)
			<-places
		})
	}
}

// Close ends every session.
func (s *Server) Close() {
	s.stop()
	if s.listener != nil {
		_ = s.listener.Close()
	}
	if s.service.Archive.Held() { // Otherwise the socket there may be another daemon's.
		_ = os.Remove(socketPath(s.dir))
	}
	s.running.Wait()
}

// session is one client's state.
type session struct {
	Service
	out       *gob.Encoder
	importing *archive.Import
}

func (service Service) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := &session{Service: service, out: gob.NewEncoder(conn)}
	defer s.endImport()
	for in := gob.NewDecoder(conn); ; {
		var q request
		if in.Decode(&q) != nil {
			return
		}
		r, err := s.answer(ctx, q)
		if err != nil {
			r = reply{Error: err.Error()}
		}
		if s.out.Encode(r) != nil {
			return
		}
	}
}

func (s *session) answer(ctx context.Context, q request) (r reply, err error) {
	switch a := s.Archive; {
	case q.Version != protocolVersion:
		err = errors.New("the running daemon is another version of envd; restart it")
	case q.Op == opOverview:
		r.Overview.Simulated = s.Simulated
		r.Overview.Overview, err = a.Overview()
	case q.Op == opRead:
		err = a.Read(ctx, q.Names, q.After, q.Through, func(page archive.Page) error { return s.out.Encode(reply{Page: &page}) })
	case q.Op == opModel:
		if s.PeakTraffic == nil {
			err = a.CatchUp(ctx, s.Now())
		}
		if err == nil {
			r.Model, err = a.Model(q.Name)
		}
	case q.Op == opTraffic:
		if s.PeakTraffic != nil {
			r.Traffic = s.PeakTraffic(q.Name, s.Now())
		}
	case q.Op == opForget || q.Op == opUnforget:
		r.Changed, err = a.SetForgotten(q.Period, q.Op == opForget)
	case q.Op == opBeginImport && s.importing == nil:
		if s.importing, err = a.BeginImport(s.Now()); err == nil {
			r.Room = s.importing.Room
		}
	case q.Op == opStage && s.importing != nil:
		r.Added, err = s.importing.Stage(ctx, q.Piece)
	case q.Op == opCommitImport && s.importing != nil:
		err = s.importing.Commit()
		s.endImport()
	case q.Op == opDropImport:
		s.endImport()
	default:
		err = fmt.Errorf("the running daemon does not know request %d; restart it", q.Op)
	}
	return r, err
}

func (s *session) endImport() {
	if s.importing != nil {
		s.importing.End()
		s.importing = nil
	}
}
