package envd

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/state/statedir"
)

const troubleSettings = "[observable.x]\nlimit_above = 500\n"

// FuzzTroubleFiles starts a daemon on the files that an open incident leaves, one of which is replaced. They have
// no checksum, as after an edit by hand. The daemon must go on to judge, and to report trouble.
func FuzzTroubleFiles(f *testing.F) {
	s := simulate(f, time.Minute, troubleSettings)
	s.x(100, 70)
	s.x(900, 6)
	action := repairs.Action{Time: s.clock, Incidents: []string{s.feed.latest.Host.Incident}, What: "run /bin/true", Rule: "cf:1"}
	require.NoError(f, repairs.PublishActions(s.dirs.Run, []repairs.Action{action}))
	s.x(900, 1)
	s.stop()
	var paths, texts []string
	for _, glob := range []string{"envd/outbox.json", "envd/incidents/*", "envd/evidence/*", "run/actions.json", "run/feed.json"} {
		found, _ := filepath.Glob(filepath.Join(s.root, glob))
		require.NotEmpty(f, found, glob)
		data, err := os.ReadFile(found[0])
		require.NoError(f, err)
		text := regexp.MustCompile(`,"crc32":"\w+"`).ReplaceAllString(string(data), "")
		f.Add(uint8(len(paths)), text)
		f.Add(uint8(len(paths)), strings.ReplaceAll(text, "[{", "[null,{"))
		paths, texts = append(paths, strings.TrimPrefix(found[0], s.root)), append(texts, text)
	}
	f.Add(uint8(0), `{"version":1,"state":null,"queues":{"webhook":[null]}}`)
	f.Add(uint8(0), `{"version":1,"state":{"caps":{"x":null},"incidents":[{"id":"a"}]}}`)
	s.start()
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	f.Cleanup(hook.Close)

	f.Fuzz(func(t *testing.T, which uint8, text string) {
		next := &simulation{t: t, root: t.TempDir(), interval: time.Minute, clock: s.clock, boot: s.boot}
		require.NoError(t, statedir.Under(next.root).MakeForDaemon())
		for i, path := range paths {
			content := texts[i]
			if i == int(which)%len(paths) {
				content = text
			}
			require.NoError(t, os.MkdirAll(filepath.Dir(next.root+path), 0o700))
			require.NoError(t, os.WriteFile(next.root+path, []byte(content), 0o600))
		}
		next.writeSettings(troubleSettings + fmt.Sprintf("[webhook]\nurl = %q\n", hook.URL))
		next.start()
		defer next.crash()
		next.x(900, 3)
		require.Contains(t, next.classes(), "x_high_limit")
		past, err := query.ReadPast(query.Options{Dirs: next.dirs, Logf: t.Logf}, query.Status{})
		require.NoError(t, err)
		for _, i := range past.Incidents {
			require.NotRegexp(t, `[\x00-\x09\x0b-\x1f]`, i.Text(true))
		}
	})
}

// FuzzPageQueries asks a daemon's own page. No parameter may get more than a refusal.
func FuzzPageQueries(f *testing.F) {
	s := simulate(f, time.Minute, "listen = '127.0.0.1:0'\n"+troubleSettings)
	s.listen()
	s.x(100, 70)
	s.x(900, 6)
	s.page.update(s.feed.latest)
	site, token, _ := strings.Cut(s.page.server.Link(), "/?token=")
	start := uint64(monday.UnixMilli())
	f.Add(start, uint32(time.Hour.Milliseconds()), "x,y")
	f.Add(start+3e6, uint32(1), s.feed.latest.Host.Incident)
	f.Add(uint64(1<<47-9), uint32(8), "x")
	client := &http.Client{Transport: &http.Transport{}}
	f.Cleanup(client.CloseIdleConnections)
	f.Fuzz(func(t *testing.T, from uint64, length uint32, name string) {
		if len(name) > 1000 {
			return
		}
		parameters := url.Values{
			"token": {token}, "normal": {""}, "names": {name}, "id": {name},
			"at": {fmt.Sprint(from)}, "from": {fmt.Sprint(from)}, "to": {fmt.Sprint(from + uint64(length))},
		}
		for _, path := range []string{"charts", "glance", "moment", "span", "incident"} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, site+"/api/"+path+"?"+parameters.Encode(), nil)
			require.NoError(t, err)
			response, err := client.Do(request)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, errors.Join(err, response.Body.Close()))
			require.Less(t, response.StatusCode, http.StatusInternalServerError, "%s: %s", path, body)
		}
	})
}
