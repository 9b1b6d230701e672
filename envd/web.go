package envd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"homeostat/envd/internal/config"
	"homeostat/envd/internal/demo"
	"homeostat/envd/internal/metrics"
	"homeostat/envd/internal/web"
	"homeostat/internal/cli"
	"homeostat/internal/evidence"
	"homeostat/internal/statedir"
)

// listenTime bounds the look-up of a name in the listen setting, for which a sample waits.
const listenTime = 500 * time.Millisecond

// WithListen overrides the file's address for the page and /metrics, also after a reload.
func (s Settings) WithListen(address string) (Settings, error) {
	if err := config.CheckListen(address); err != nil {
		return s, fmt.Errorf("--listen: %w", err)
	}
	s.listen = address
	return s, nil
}

// Link returns the link to the page, with its token, as the daemon last served it.
func Link(dirs statedir.Dirs) (string, error) {
	link, err := web.ReadLink(dirs.Daemon)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "", errors.New("the link is private to the daemon's user; run the command with sudo")
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("no page is served from %s; start `envd run`, name its folder with --state-dir, or use sudo for the system's daemon; if it runs, see `envd status` and the listen setting", dirs.Daemon)
	}
	return link, err
}

// page keeps the web page and /metrics on the address that the settings name. It belongs to the loop.
type page struct {
	d       *daemon
	source  *pageSource
	site    web.Site
	serving func(link string)

	// server is nil while address is off or cannot be had.
	server           *web.Server
	address          string
	saved, announced bool
}

func newPage(requests *server, serving func(link string)) *page {
	d := requests.d
	source := &pageSource{session: requests.newSession()}
	hostname, _ := os.Hostname()
	source.host = hostname
	if _, source.simulated = d.host.(demoHost); source.simulated {
		source.host = demo.Name
	}
	return &page{d: d, source: source, serving: serving, site: web.Site{
		Source: source, Evidence: evidence.In(d.dirs.Daemon), Hostname: hostname,
		Metrics: metrics.Handler(cli.Version(), source.simulated, source.sample),
	}}
}

// listen follows the settings. An address that cannot be had is tried again at the next call.
func (p *page) listen() {
	wanted := p.d.config.Listen
	if p.d.settings.listen != "" {
		wanted = p.d.settings.listen
	}
	if wanted != p.address {
		p.stop()
		p.address = wanted
		p.d.notices.remark("web", "")
	}
	if p.server == nil && wanted != config.ListenOff {
		ctx, cancel := context.WithTimeout(context.Background(), listenTime)
		defer cancel()
		var err error
		if p.site.Token, err = web.Token(p.d.dirs.Daemon); errors.Is(err, web.ErrBadLink) {
			p.d.logf("web: %v", err)
		}
		if p.server, err = web.Listen(ctx, wanted, p.site); err != nil {
			err = fmt.Errorf("%w; choose another address with --listen, or off", err)
		}
		p.d.notices.warn("web", "warning: no page or metrics, but learning goes on", err)
	}
	if p.server == nil {
		// Another program may have the port, and a browser that followed the old link would give it the token.
		p.d.notices.fault("link", "not removed, though no page is served", web.DropLink(p.d.dirs.Daemon))
	} else if !p.saved {
		err := web.SaveLink(p.d.dirs.Daemon, p.server.Link())
		p.d.notices.fault("link", "not saved, so `envd link` may not know it", err)
		p.saved = err == nil
	}
}

// update hands over what was last published. Nothing is served before there is a sample.
func (p *page) update() {
	p.source.update(p.d)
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

// close waits until no request is reading history. Call it once the loop takes no more jobs.
func (p *page) close() {
	p.stop()
	p.source.scanning.Lock()
	defer p.source.scanning.Unlock()
}
