package envd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/demo"
	"homeostat/envd/internal/pipeline"
	"homeostat/envd/internal/web"
	"homeostat/envd/internal/web/metrics"
	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/exchange/feed"
	"homeostat/learn"
)

// listenTime bounds the look-up of a name in the listen setting, for which a sample waits.
const listenTime = 500 * time.Millisecond

// page keeps the web page and /metrics on the address that the settings name, and is their web.Source.
// That part is used by requests. The rest belongs to the loop.
type page struct {
	d       *daemon
	site    web.Site
	serving func(link string)

	// server is nil while address is off or cannot be had.
	server           *web.Server
	address          string
	saved, announced bool

	host   string
	next   snapshot
	latest atomic.Pointer[snapshot]
}

type description struct{ name, text string }

// snapshot is never changed once it is stored.
type snapshot struct {
	feed         feed.Feed
	descriptions []description // in order of name
	// taken has a monotonic reading, which the feed's time lacks.
	taken  time.Time
	took   time.Duration
	oldest time.Time
	zone   *time.Location
}

func newPage(d *daemon, serving func(link string)) *page {
	hostname, _ := os.Hostname()
	p := &page{d: d, serving: serving, host: hostname}
	if d.simulated {
		p.host = demo.Name
	}
	p.site = web.Site{Source: p, Past: lookback.Folder(d.dirs.Daemon), Hostname: hostname, Metrics: metrics.Handler(cli.Version(), d.simulated, p.sample)}
	return p
}

func (s *snapshot) describe(name string) string {
	i, found := slices.BinarySearchFunc(s.descriptions, name, func(d description, name string) int { return strings.Compare(d.name, name) })
	if !found {
		return ""
	}
	return s.descriptions[i].text
}

// listen follows the settings. An address that cannot be had is tried again at the next call.
func (p *page) listen(wanted string) {
	if wanted != p.address {
		p.stop()
		p.address = wanted
		p.d.board.Remark("web", "")
	}
	if p.server == nil && wanted != config.ListenOff {
		ctx, cancel := context.WithTimeout(context.Background(), listenTime)
		defer cancel()
		var err error
		if p.site.Token, err = web.Token(p.d.dirs.Daemon); errors.Is(err, web.ErrBadLink) {
			p.d.board.Logf("web: %v", err)
		}
		if p.server, err = web.Listen(ctx, wanted, p.site); err != nil {
			err = fmt.Errorf("%w; choose another address with --listen, or off", err)
		}
		p.d.board.Warn("web", "warning: no page or metrics, but learning goes on", err)
	}
	if p.server == nil {
		// Another program may have the port, and a browser that followed the old link would give it the token.
		p.d.board.Fault("link", "not removed, though no page is served", web.DropLink(p.d.dirs.Daemon))
	} else if !p.saved {
		err := web.SaveLink(p.d.dirs.Daemon, p.server.Link())
		p.d.board.Fault("link", "not saved, so `envd link` may not know it", err)
		p.saved = err == nil
	}
}

// observe takes a round, and how long the sensors needed for it.
func (p *page) observe(round *pipeline.Round, took time.Duration) {
	p.next = snapshot{descriptions: make([]description, len(round.Series)), taken: time.Now(), took: took, zone: p.d.config.Alerts.Zone}
	p.next.oldest, _ = p.d.archive.Bounds()
	for i, s := range round.Series {
		p.next.descriptions[i] = description{s.Name, s.Description}
	}
}

// update hands over what was last published. Nothing is served before there is a sample.
func (p *page) update(published feed.Feed) {
	p.next.feed = published
	p.latest.Store(new(p.next))
	if p.server == nil || p.announced {
		return
	}
	p.server.Serve()
	if p.announced = true; p.serving != nil {
		p.serving(p.server.Link())
	}
}

func (p *page) stop() {
	if p.server != nil {
		p.server.Close()
	}
	p.server, p.saved, p.announced = nil, false, false
}

func (p *page) sample() metrics.Sample {
	latest := p.latest.Load()
	return metrics.Sample{Feed: latest.feed, Age: time.Since(latest.taken), Took: latest.took}
}

func (p *page) Now() web.Now {
	latest := p.latest.Load()
	status := query.StatusOf(latest.feed, latest.feed.Time.Add(time.Since(latest.taken)))
	now := web.Now{
		Host: p.host, Simulated: p.d.simulated, Time: status.Time, Oldest: latest.oldest, Fresh: status.Fresh,
		IntervalSeconds: status.IntervalSeconds, Verdict: status.Host, Diagnostics: status.Notices, Zone: latest.zone,
		Observables: make([]lookback.Observable, 0, len(status.Observables)),
	}
	for _, o := range status.Observables {
		now.Observables = append(now.Observables, lookback.Observable{Observable: o, Description: latest.describe(o.Name)})
	}
	return now
}

func (p *page) Expect(name string, times []time.Time) ([]learn.Band, error) {
	return p.d.archive.Expect(name, times)
}
