// Package web serves the daemon's read-only page, and /metrics beside it.
package web

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"homeostat/envd/lookback"
	"homeostat/internal/connlimit"
	"homeostat/learn"
)

const (
	maxConnections = 64
	maxHeaderBytes = 64 << 10
	readTime       = 5 * time.Second
	// workTime is how long a request may wait for its turn and read history.
	workTime  = 20 * time.Second
	writeTime = workTime + 10*time.Second
	idleTime  = 30 * time.Second
)

//go:embed assets
var assets embed.FS

// Source is the daemon behind the page. Its methods are called from many goroutines.
type Source interface {
	// Now must not wait for the sampling loop.
	Now() Now
	// Expect gives a band for each time, or none if there is no model.
	Expect(name string, times []time.Time) ([]learn.Band, error)
}

// Site is what a Server serves.
type Site struct {
	Source  Source
	Past    lookback.Folder
	Metrics http.Handler
	Token   string
	// Hostname is the machine's name, by which a browser may ask for the page.
	Hostname string
}

// Server is a Site on one address.
type Server struct {
	site     Site
	listener net.Listener
	http     *http.Server
	// named is the host in the address as the user wrote it.
	named string
	// nonce is new for each server.
	nonce string
	// turn is held while history or evidence is read, so that the page takes one processor at most.
	turn    chan struct{}
	start   sync.Once
	running sync.WaitGroup
}

// Listen takes the address. Connections wait until Serve is called.
func Listen(ctx context.Context, address string, site Site) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{site: site, listener: listener, nonce: rand.Text(), turn: make(chan struct{}, 1)}
	s.named, _, _ = net.SplitHostPort(address)
	s.http = &http.Server{
		Handler: s.routes(), MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTime, WriteTimeout: writeTime, IdleTimeout: idleTime,
		ConnState: connlimit.Hook(maxConnections),
		ErrorLog:  log.New(io.Discard, "", 0), // Whoever can connect could otherwise fill the log.
	}
	return s, nil
}

// Serve starts answering in the background, unless that has been done.
func (s *Server) Serve() {
	s.start.Do(func() { s.running.Go(func() { _ = s.http.Serve(s.listener) }) })
}

// Close ends every connection. It does not wait for requests, which may be waiting for its caller.
func (s *Server) Close() {
	_, _ = s.http.Close(), s.listener.Close()
	s.running.Wait()
}

func (s *Server) address() *net.TCPAddr { return s.listener.Addr().(*net.TCPAddr) }

// Link is the page's URL, with the token.
func (s *Server) Link() string {
	address := *s.address()
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String() + "/?token=" + s.site.Token
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.site.Metrics)
	// The page and its files are the same in every copy of envd, and so no secret.
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/page.html") })
	mux.HandleFunc("GET /nonce", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, s.nonce) })
	mux.Handle("GET /api/now", s.private(answer(s.now)))
	for path, read := range map[string]reader{
		"charts": s.charts(chartBuckets, maxCharts), "glance": s.charts(glanceBuckets, maxGlances),
		"moment": s.moment, "span": s.span, "incidents": s.incidents, "incident": s.incident,
	} {
		mux.Handle("GET /api/"+path, s.private(answer(s.inTurn(read))))
	}
	return s.guard(mux)
}

// reader returns what is to be sent as JSON.
type reader func(*http.Request) (any, error)

// badRequestError is a mistake in a request's parameters.
type badRequestError struct{ error }

func answer(read reader) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := read(r)
		var body []byte
		if err == nil {
			body, err = json.Marshal(result)
		}
		switch {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body)
		case errors.As(err, new(badRequestError)):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, fs.ErrNotExist):
			http.Error(w, "it is not kept, or never was", http.StatusNotFound)
		case errors.Is(err, context.DeadlineExceeded):
			http.Error(w, "reading took over "+workTime.String()+"; try a shorter span", http.StatusServiceUnavailable)
		default:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func (s *Server) inTurn(read reader) reader {
	return func(r *http.Request) (any, error) {
		ctx, cancel := context.WithTimeout(r.Context(), workTime)
		defer cancel()
		select {
		case s.turn <- struct{}{}:
			defer func() { <-s.turn }()
			return read(r.WithContext(ctx))
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
