package peer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/identity"
)

// Limits keep one client from starving the rest.
type Limits struct {
	// Connections is the most that are open at once, and PerKey the most of one key.
	Connections, PerKey int
	// Handshake is the time for a handshake, and again for a request's headers.
	Handshake time.Duration
	// Grace is how long a silent connection keeps its place while others wait. An untrusted client that has
	// begun its handshake, and an idle connection, have four times as long.
	Grace time.Duration
	// Upload is the time for a whole request to arrive.
	Upload time.Duration
	// Stall is how long a client may leave an answer unread, or its connection idle.
	Stall time.Duration
}

// Handler answers a peer whose key is trusted. Whether that peer may have what it asks for is the
// handler's to decide. The request's context ends if the key is revoked, or the server stops.
type Handler func(w http.ResponseWriter, r *http.Request, from identity.Peer)

// Server answers trusted peers, and gives untrusted clients nothing but the chance to spend a token.
type Server struct {
	// Limits and Log may be changed before Serve. Log must be safe for concurrent use.
	Limits Limits
	Log    func(message string)

	key      identity.Key
	store    *identity.Store
	routes   *http.ServeMux
	handlers sync.WaitGroup
	seen     sightings
	refusals throttle
}

type (
	connKey struct{}
	peerKey struct{}
)

// NewServer has no routes.
func NewServer(key identity.Key, store *identity.Store) *Server {
	return &Server{
		Limits: Limits{Connections: 1024, PerKey: 16, Handshake: 10 * time.Second, Grace: 2 * time.Second, Upload: 2 * time.Minute, Stall: 30 * time.Second},
		Log:    func(string) {}, key: key, store: store, routes: http.NewServeMux(),
	}
}

// Handle adds a route, with a pattern of http.ServeMux such as "GET /v1/files". A request's body
// may hold up to maxBody bytes.
func (s *Server) Handle(pattern string, maxBody int64, handler Handler) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > maxBody {
			refuse(w, http.StatusRequestEntityTooLarge, tooLarge(maxBody))
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		from, _ := r.Context().Value(peerKey{}).(identity.Peer)
		handler(w, r, from)
	})
}

// Serve answers until ctx ends, and returns when the listener is closed and no handler is running.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	bounded := newListener(listener, s.Limits)
	server := &http.Server{
		Handler:           http.HandlerFunc(s.answer),
		ReadHeaderTimeout: s.Limits.Handshake, ReadTimeout: s.Limits.Upload, IdleTimeout: s.Limits.Stall,
		MaxHeaderBytes: maxHeaderBytes, DisableGeneralOptionsHandler: true,
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			s.handlers.Add(1)
			return connectionOf(c).attach(ctx)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			connectionOf(c).enter(state)
			if state == http.StateClosed || state == http.StateHijacked {
				s.handlers.Done()
			}
		},
		ErrorLog: log.New(httpLog{s}, "", 0),
	}
	ended := make(chan error, 1)
	go func() {
		ended <- server.Serve(tls.NewListener(bounded, &tls.Config{
			MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{s.key.Certificate},
			ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
		}))
	}()
	err := s.watch(ctx, bounded, ended)
	// Answers that are nearly done may finish.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Limits.Grace)
	defer cancel()
	_ = server.Shutdown(closing)
	if err == nil {
		<-ended
	}
	bounded.closeIf(func(*connection) bool { return true })
	s.handlers.Wait()
	s.saveSightings()
	return err
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	key := identity.FingerprintOf(r.TLS.PeerCertificates[0])
	from, err := s.store.Find(string(key))
	conn, _ := r.Context().Value(connKey{}).(*connection)
	switch {
	case r.Method == http.MethodPost && r.URL.Path == joinPath:
		s.enrol(w, r, key)
	case err != nil:
		s.rejectUntrusted(w, r, key, err)
	case !conn.identify(key):
		refuse(w, http.StatusTooManyRequests, fmt.Sprintf("this key has %d connections open already", s.Limits.PerKey))
	default:
		s.seen.add(key)
		s.routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), peerKey{}, from)))
	}
}

func (s *Server) rejectUntrusted(w http.ResponseWriter, r *http.Request, key identity.Fingerprint, cause error) {
	switch {
	case errors.Is(cause, identity.ErrUnknown):
		s.complain(fmt.Sprintf("refused the unknown key %s from %s", key, r.RemoteAddr))
		refuse(w, http.StatusForbidden, "this host's key is not trusted there; enrol with envagent join, or run there: envagent key trust NAME "+string(key))
	case errors.Is(cause, identity.ErrRevoked):
		s.complain(fmt.Sprintf("refused %s: %v", r.RemoteAddr, cause))
		refuse(w, http.StatusForbidden, "this host's key is revoked there")
	default:
		s.complain(cause.Error())
		refuse(w, http.StatusServiceUnavailable, "the server cannot use its list of keys; see its log")
	}
}

// refuse also ends the connection, without waiting for a body.
func refuse(w http.ResponseWriter, status int, reason string) {
	w.Header().Set("Connection", "close")
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	http.Error(w, reason, status)
}

func tooLarge(limit int64) string {
	return fmt.Sprintf("the request is over the limit of %d bytes", limit)
}

// ReadJSON decodes a request's body. If it cannot, it answers the client and returns false.
func ReadJSON(w http.ResponseWriter, r *http.Request, into any) bool {
	data, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		refuse(w, http.StatusRequestEntityTooLarge, tooLarge(over.Limit))
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "cannot read the request: "+err.Error())
	}
	return err == nil
}

// WriteJSON answers with a value.
func WriteJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The client notices an answer that is cut short.
}
