package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/internal/connlimit"
	"homeostat/internal/units"
)

// serveReports stores the run records of hosts that have joined this one.
func (s *serving) serveReports() error {
	s.reports = &reports.Store{Dirs: s.dirs}
	s.reports.Receive(s.server, time.Now, s.log)
	settings := reports.Settings{SilentAfter: reports.DefaultSilence}
	settings.Policy, _ = filepath.Abs(s.source.Path()) // If this fails, so has reading the policy.
	if v, ok := s.setting("SilentAfter"); ok {
		var err error
		if settings.SilentAfter, err = units.ParseDuration(v.Text); err != nil || settings.SilentAfter <= 0 {
			s.fail(v.Place, fmt.Sprintf("SilentAfter cannot be %q", v.Text), "give a time with its unit, such as 15m or 3h")
			return nil
		}
	}
	s.background(func(context.Context) {
		peers, err := s.store.All()
		if err == nil {
			err = s.reports.Prune(peers, time.Now())
		}
		if err != nil {
			s.log("warning: " + err.Error())
		}
	})
	if s.checking {
		s.setting("MetricsListen") // Only listening can tell whether it will do.
		return nil
	}
	if err := s.reports.SaveSettings(settings); err != nil {
		s.log("warning: " + err.Error()) // A full disk is no reason to withhold policy.
	}
	return s.serveMetrics(settings.SilentAfter)
}

// serveMetrics has a port of its own, in plain HTTP: Prometheus has no key, and a host's key should not
// show it the other hosts.
func (s *serving) serveMetrics(silentAfter time.Duration) error {
	const connections, timeout = 16, 30 * time.Second
	v, ok := s.setting("MetricsListen")
	if !ok {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", v.Text)
	if err != nil || v.Text == "" {
		if err == nil {
			err = errors.Join(errors.New("it is empty"), listener.Close())
		}
		s.fail(v.Place, "cannot use MetricsListen: "+err.Error(), "give a free ADDRESS:PORT, such as 127.0.0.1:9308")
		return nil
	}
	s.onStop(func() { _ = listener.Close() })
	var oneAtATime sync.Mutex
	revisions := hubRevisions(s.dirs)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		oneAtATime.Lock()
		text, err := s.metrics(revisions, silentAfter)
		oneAtATime.Unlock()
		if err != nil {
			s.log("no metrics: " + err.Error())
			http.Error(w, "the hub cannot read its state; see its log", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, text) // Only the scraper can lose by this.
	})
	server := &http.Server{Handler: routes, ReadTimeout: timeout / 3, WriteTimeout: timeout, MaxHeaderBytes: 16 << 10, ConnState: connlimit.Hook(connections)}
	s.background(func(ctx context.Context) {
		s.log(fmt.Sprintf("metrics are at http://%s/metrics", listener.Addr()))
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log("no more metrics: " + err.Error())
		}
	})
	return nil
}

func (s *serving) metrics(revisions *revision.Store, silentAfter time.Duration) (string, error) {
	hosts, err := s.reports.Hosts(s.store, func(error) {}) // Such a host shows as silent, and envagent fleet says why.
	if err != nil {
		return "", err
	}
	served, err := revisions.Selection()
	return reports.Judge(hosts, served, silentAfter, nil, time.Now()).Metrics() + rolloutMetrics(s.dirs), err
}
