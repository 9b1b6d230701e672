package measure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

const (
	// maxProbeBody is the most that a probe reads of an answer.
	maxProbeBody = 1 << 20
	maxRedirects = 5
)

// Probe times an attempt to reach a server. One that fails is a reading of down, and no fault of the sensor.
type Probe struct {
	Seconds series.Observable
	Attempt func(context.Context) error
}

// Up returns the series that says whether the server of a probe or a scrape answers.
func Up(name string) series.Observable {
	return series.Observable{
		Name: name + "_up", Symptom: true, Description: "1 if " + name + " answers, and 0 if not", Unit: units.Number,
		MinChange: 0.5, Harmless: series.Directions{High: true}, LimitBelow: new(1.0),
	}
}

// Observables implements sensing.Sensor.
func (p Probe) Observables() []series.Observable {
	return []series.Observable{p.Seconds, Up(p.Seconds.Name)}
}

// Read implements sensing.Sensor.
func (p Probe) Read(ctx context.Context, _ sensing.Round) (sensing.Report, error) {
	start, up := time.Now(), Up(p.Seconds.Name)
	if err := p.Attempt(ctx); err != nil {
		return sensing.Report{Readings: []series.Reading{p.Seconds.Unknown(), up.Is(0).With(Explain(err))}}, nil
	}
	return sensing.Report{Readings: []series.Reading{p.Seconds.Is(time.Since(start).Seconds()), up.Is(1)}}, nil
}

// Explain says why a server was not reached, without the URL, which may hold a secret.
func Explain(err error) string {
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return "no answer within the timeout"
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return err.Error()
}

// Connect returns an attempt to open a TCP connection. It sends nothing.
func Connect(address string) (func(context.Context) error, error) {
	if host, port, err := net.SplitHostPort(address); err != nil || host == "" || !isPort(port) {
		return nil, fmt.Errorf(`%.70q is not a host and a port; write it like "127.0.0.1:6379" or "[::1]:6379"`, address)
	}
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			_ = conn.Close() // It was made, which is all that is asked.
		}
		return err
	}, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// Endpoint is a URL that the user has named.
type Endpoint struct {
	url    string
	client *http.Client
}

// NewEndpoint checks a URL. Requests to it use no proxy, and follow a redirect only to the same scheme, host and port.
func NewEndpoint(address string) (Endpoint, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() != "" && !isPort(u.Port()) {
		return Endpoint{}, errors.New(`is not an http or https URL; write it like "http://127.0.0.1:8080/path"`)
	}
	return Endpoint{address, &http.Client{
		// Each request connects anew, as a new client of the server would have to.
		Transport: &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if next.URL.Scheme != u.Scheme || next.URL.Host != u.Host {
				return http.ErrUseLastResponse
			} else if len(earlier) > maxRedirects {
				return fmt.Errorf("more than %d redirects", maxRedirects)
			}
			return nil
		},
	}}, nil
}

// Get returns an answer whose status is under 400. The caller closes its body.
func (e Endpoint) Get(ctx context.Context, accept string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("User-Agent", "homeostat-envd")
	response, err := e.client.Do(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close() // It was only read.
		return nil, fmt.Errorf("the answer is %.60s", response.Status)
	}
	return response, err
}

// Fetch returns an attempt to read the page, which must fit match unless that is nil.
func (e Endpoint) Fetch(match *regexp.Regexp) func(context.Context) error {
	return func(ctx context.Context) error {
		response, err := e.Get(ctx, "*/*")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body := io.LimitReader(response.Body, maxProbeBody)
		if match == nil {
			_, err = io.Copy(io.Discard, body)
			return err
		}
		text, err := io.ReadAll(body)
		if err == nil && !match.Match(text) {
			err = fmt.Errorf("the answer is %.60s, and nothing in it fits match", response.Status)
		}
		return err
	}
}
