package web_test

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

func TestOnlyTheLinkOpensThePage(t *testing.T) {
	t.Parallel()
	h := newHost(t, "listen = '127.0.0.1:0'")
	daemon := h.run(nil)
	link := daemon.link()
	origin, token := split(link)

	for _, path := range []string{"/api/now", "/api/charts", "/api/glance", "/api/moment", "/api/span", "/api/incidents", "/api/incident"} {
		for _, query := range []string{"", "?token=", "?token=" + token[1:], "?token=" + token + "A"} {
			assert.Equal(t, http.StatusUnauthorized, get(t, origin+path+query).status, path+query)
		}
		assert.Equal(t, http.StatusMethodNotAllowed, ask(t, http.MethodPost, origin+path+"?token="+token, "").status, path)
	}
	for name, status := range map[string]int{"localhost:9000": 200, "[::1]:80": 200, "other.example": 403, "localhost.example:7309": 403, "127.0.0.1.example": 403} {
		assert.Equal(t, status, ask(t, http.MethodGet, link, name).status, name)
		assert.Equal(t, status, ask(t, http.MethodGet, origin+"/metrics", name).status, name)
	}
	page := get(t, link)
	assert.Equal(t, page.body, get(t, origin).body, "the page itself holds nothing of the host")
	assert.Equal(t, "no-referrer", page.header.Get("Referrer-Policy"))
	assert.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
	for query, status := range map[string]int{
		"charts?names=cpu&from=0&to=1": 200, "charts?names=cpu&from=5&to=5": 400, "charts?names=cpu&from=0&to=99999999999": 400,
		"charts?names=A/b&from=0&to=1": 400, "glance?from=x": 400, "incident?id=../link": 404, "moment?at=-1": 400, "span?from=2&to=1": 400,
		"charts?from=0&to=1&names=cpu" + strings.Repeat(",cpu", 16): 400,
	} {
		assert.Equal(t, status, get(t, origin+"/api/"+query+"&token="+token).status, query)
	}

	assert.Equal(t, link+"\n", output(t, h.envd, "link", "--state-dir", h.state))
	saved := filepath.Join(h.state, "envd", "link.json")
	info, err := os.Stat(saved)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	daemon.stop()
	service := h.run([]string{"NOTIFY_SOCKET=" + h.state + "/notify"})
	service.await("envd link")
	assert.NotContains(t, service.log(), token, "a service's log must not hold the token")
	assert.Contains(t, output(t, h.envd, "link", "--state-dir", h.state), token, "the token must outlast a restart")

	service.stop()
	require.NoError(t, os.Remove(saved))
	assert.NotContains(t, h.run(nil).link(), token)
}

func TestABusyPortIsAWarningAndIsTakenOnceFree(t *testing.T) {
	t.Parallel()
	squatter, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer squatter.Close()
	h := newHost(t, "listen = 'off'")
	earlier := h.run(nil, "--listen", "127.0.0.1:0")
	_, oldToken := split(earlier.link())
	earlier.stop()
	daemon := h.run(nil, "--listen", squatter.Addr().String())
	daemon.await("warning: .*address already in use")
	daemon.await("watching")
	assert.Contains(t, output(t, h.envd, "status", "--state-dir", h.state), "address already in use")
	text, err := exec.Command(h.envd, "link", "--state-dir", h.state).CombinedOutput()
	require.Error(t, err, "a link to another program's port must not be given out")
	assert.Contains(t, string(text), "no page is served")

	require.NoError(t, squatter.Close())
	assert.NotContains(t, daemon.link(), oldToken)
	assert.Equal(t, http.StatusOK, get(t, daemon.link()).status)
	assert.Equal(t, 1, strings.Count(daemon.log(), "already in use"))
}

func TestReloadSwitchesThePageOnAndOff(t *testing.T) {
	t.Parallel()
	h := newHost(t, "listen = 'off'")
	daemon := h.run(nil)
	daemon.await("watching")
	assert.NoFileExists(t, filepath.Join(h.state, "envd", "link.json"))

	h.configure("listen = '127.0.0.1:0'")
	require.NoError(t, daemon.cmd.Process.Signal(syscall.SIGHUP))
	link := daemon.link()
	assert.Equal(t, http.StatusOK, get(t, link).status)

	h.configure("listen = 'off'")
	require.NoError(t, daemon.cmd.Process.Signal(syscall.SIGHUP))
	testenv.Eventually(t, "the page to close", func() bool { return get(t, link).status != http.StatusOK })

	h.configure("listen = '7309'")
	text, err := exec.Command(h.envd, "check-config", "--config", h.setting).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(text), "not an address with a port")
}

func TestChartsHoldWhatWasMeasuredAndLeaveGapsEmpty(t *testing.T) {
	t.Parallel()
	h := newHost(t, "listen = '127.0.0.1:0'\n[[measure]]\nname = 'dial'\ncommand = 'echo 42.5'")
	began := time.Now()
	origin, token := split(h.run(nil).link())
	var chart struct{ Dial struct{ Points [][4]float64 } }
	testenv.Eventually(t, "three points", func() bool {
		url := fmt.Sprintf("%s/api/charts?token=%s&names=dial&from=%d&to=%d", origin, token, began.Add(-time.Minute).UnixMilli(), time.Now().UnixMilli())
		require.NoError(t, json.Unmarshal([]byte(get(t, url).body), &chart))
		return len(chart.Dial.Points) >= 3
	})
	for _, point := range chart.Dial.Points {
		assert.GreaterOrEqual(t, int64(point[0]), began.UnixMilli())
		assert.Equal(t, []float64{42.5, 42.5, 42.5}, point[1:])
	}
}

func TestTheDemoRefusesAFolderThatHoldsAnything(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	text, err := exec.Command(h.envd, "demo", "--state-dir", filepath.Dir(h.setting)).CombinedOutput()
	require.EqualError(t, err, "exit status 2")
	assert.Contains(t, string(text), "not an empty folder")
	assert.FileExists(t, h.setting)
}

func TestIdleClientsAreClosedToMakeRoomForAScrape(t *testing.T) {
	t.Parallel()
	origin, _ := split(newHost(t, "listen = '127.0.0.1:0'").run(nil).link())
	var clients []net.Conn
	scrape := func(conn net.Conn) error {
		_, _ = io.WriteString(conn, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n") // Reading shows a failure.
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err == nil {
			_, err = io.Copy(io.Discard, response.Body)
			err = errors.Join(err, response.Body.Close())
		}
		return err
	}
	for range 70 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(origin, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		require.NoError(t, scrape(conn))
		clients = append(clients, conn)
	}
	require.Error(t, scrape(clients[0]), "the oldest makes room")
	require.NoError(t, scrape(clients[20]), "no client has had to wait for the others to time out")
}

func TestKeyThatAnOpenPageSendsDiesWithTheDaemon(t *testing.T) {
	t.Parallel()
	h := newHost(t, "listen = '127.0.0.1:0'")
	daemon := h.run(nil)
	origin, token := split(daemon.link())
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(get(t, origin+"/nonce").body))
	key := hex.EncodeToString(mac.Sum(nil))
	assert.Equal(t, http.StatusOK, get(t, origin+"/api/now?token="+key).status)
	daemon.stop()
	origin, _ = split(h.run(nil).link())
	assert.Equal(t, http.StatusUnauthorized, get(t, origin+"/api/now?token="+key).status)
}
