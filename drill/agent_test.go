//go:build drill

package drill

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/state/statedir"
)

const systemdAddress = "127.0.0.1:8099"

// example returns a policy of examples/, with each old text replaced by the new one after it. Call it before run.
func example(t *testing.T, name string, oldNew ...string) string {
	text, err := os.ReadFile("../examples/" + name)
	require.NoError(t, err)
	return strings.NewReplacer(oldNew...).Replace(string(text))
}

// schedule has the agent run a policy, with a systemctl that acts on the host's services.
func (h *host) schedule(policy string) {
	h.write("/etc/homeostat/drill.cf", policy)
	h.install("envagent", "envagent", "schedule", "-I", "-f", "/etc/homeostat/drill.cf")
	listener, err := net.Listen("tcp", systemdAddress)
	require.NoError(h, err)
	go http.Serve(listener, http.HandlerFunc(h.serveSystemctl)) //nolint:errcheck // It ends with the host.
	h.Cleanup(func() {
		if h.Failed() {
			h.Log(h.agentSaid(), h.try("envagent", "history"), h.try("envagent", "run", "-n", "-f", "/etc/homeostat/drill.cf"), h.try("cat", stateDir+"/envd/suspects.json"))
			h.Log(h.subjects(), h.try("envd", "show"))
		}
	})
}

func (h *host) agentSaid() string { return h.try("cat", "/var/log/envagent.log") }

// until waits for something, for twice the patience.
func (h *host) until(what string, holds func() bool) {
	h.Helper()
	for last := h.samples() + 2*patience; !holds(); time.Sleep(interval) {
		require.Less(h, h.samples(), last, "gave up waiting for %s", what)
	}
}

// incidentSays waits until the text of an incident, as envd show gives it, matches.
func (h *host) incidentSays(pattern string) {
	h.Helper()
	h.until(pattern, func() bool {
		incidents, _, _ := evidence.Incidents(statedir.Under(stateDir).Daemon).List() // One that cannot be read does not match.
		return slices.ContainsFunc(incidents, func(i evidence.Incident) bool {
			return regexp.MustCompile(pattern).MatchString(i.Text(true)) && regexp.MustCompile(pattern).MatchString(h.try("envd", "show", i.ID))
		})
	})
}

// mailSays waits for a mail with a text.
func (h *host) mailSays(text string) {
	h.Helper()
	h.until("a mail with "+text, func() bool {
		return slices.ContainsFunc(h.mail.Mails(), func(m mailtest.Mail) bool { return strings.Contains(m.Parts["text/plain"], text) })
	})
}

func systemctl() {
	response, err := http.PostForm("http://"+systemdAddress, url.Values{"word": os.Args[1:]})
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
}

func (h *host) serveSystemctl(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	words := slices.DeleteFunc(r.Form["word"], func(word string) bool { return strings.HasPrefix(word, "--") })
	if len(words) < 2 {
		return
	}
	s := h.services[strings.TrimSuffix(words[1], ".service")]
	switch words[0] {
	case "show":
		fmt.Fprint(w, "LoadState=loaded\nActiveState=active\n")
	case "set-property":
		quota := "-1"
		if percent, err := strconv.Atoi(strings.Trim(words[len(words)-1], "CPUQuota=%")); err == nil {
			quota = fmt.Sprint(percent * 1000)
		}
		s.limit("cpu.cfs_quota_us", quota)
	case "restart":
		s.signal(syscall.SIGKILL) // It is started again, as its restart says.
	}
}

// showOwnCPU makes /proc/stat count this host's processor time, as if it had two processors to itself.
func (h *host) showOwnCPU() {
	stat, err := os.OpenFile("/run/stat", os.O_WRONLY|os.O_TRUNC, 0)
	require.NoError(h, err)
	start := time.Now()
	update := func() {
		usage, _ := os.ReadFile("/sys/fs/cgroup/cpuacct/cpuacct.usage")
		nanoseconds, _ := strconv.ParseInt(strings.TrimSpace(string(usage)), 10, 64)
		busy, all := nanoseconds/1e7, 1e6+2*time.Since(start).Milliseconds()/10
		_, _ = stat.WriteAt(fmt.Appendf(nil, "cpu  %12d 0 0 %12d 0 0 0 0 0 0\nbtime 1\n", busy, all-busy), 0)
	}
	update()
	go every(interval/10, update)
}
