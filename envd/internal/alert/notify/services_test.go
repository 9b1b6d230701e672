package notify

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/alert/notify/relay"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/mail"
	"homeostat/internal/mail/retry"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "relay" {
		if relay.Serve(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		syscall.Exit(0) // The race detector would sleep for a second in os.Exit.
	}
	os.Exit(m.Run())
}

// request is what a service was sent. A body that is no JSON is under the key "body".
type request struct {
	method, url string
	header      http.Header
	fields      map[string]any
}

// at follows keys and first elements.
func (r request) at(keys ...string) string {
	var value any = r.fields
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
	}
	text, _ := value.(string)
	return text
}

// services stands in for all of them, on loopback. A proxy there leads every name to it.
type services struct {
	mutex    sync.Mutex
	status   int
	requests []request
	// handle, if set, answers instead.
	handle func(http.ResponseWriter, request)
}

func startServices(t *testing.T, names ...string) *services {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: names, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	trusted := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))

	s := new(services)
	server := httptest.NewUnstartedServer(s)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if !assert.NoError(t, err) {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(func() { proxy.Close(); server.Close() })
	t.Setenv("HTTPS_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "none.invalid")
	t.Setenv("SSL_CERT_FILE", trusted)
	return s
}

func (s *services) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	body, _ := io.ReadAll(r.Body)
	got := request{method: r.Method, url: r.Host + r.URL.RequestURI(), header: r.Header}
	if json.Unmarshal(body, &got.fields) != nil {
		got.fields = map[string]any{"body": string(body)}
	}
	s.requests = append(s.requests, got)
	switch {
	case s.handle != nil:
		s.handle(w, got)
	case s.status != 0:
		w.Header().Set("Retry-After", "7")
		http.Error(w, "the server says no to "+got.url+" "+r.Header.Get("Authorization"), s.status)
	case r.Host == "hooks.slack.com":
		_, _ = io.WriteString(w, "ok")
	default:
		_, _ = io.WriteString(w, `{"ok":true,"room_id":"!r:example.org"}`)
	}
}

// answer returns the latest request, and has the next answered with a status, or with 0 accepted.
func (s *services) answer(status int) (latest request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.status = status; len(s.requests) > 0 {
		latest = s.requests[len(s.requests)-1]
	}
	s.requests = nil
	return latest
}

const (
	token = "0123456789abcdef0123456789abcdef"
	guid  = "11111111-2222-3333-4444-555555555555"
)

// forms are from each service's documentation: where a message goes, which field has its text, and how many characters fit.
var forms = []struct {
	url, target string
	text        []string
	limit       int
}{
	{"slack://hook:T00000000-B00000000-" + token + "@webhook", "hooks.slack.com/services/T00000000/B00000000/" + token, []string{"text"}, 4000},
	{"https://hooks.slack.com/services/T00000000/B00000000/" + token, "hooks.slack.com/services/T00000000/B00000000/" + token, []string{"text"}, 4000},
	{"discord://" + token + "@123456", "discord.com/api/webhooks/123456/" + token, []string{"embeds", "description"}, 4096},
	{"https://discord.com/api/webhooks/123456/" + token, "discord.com/api/webhooks/123456/" + token, []string{"embeds", "title"}, 256},
	{"https://canary.discord.com/api/v10/webhooks/123456/" + token + "?wait=true&thread_id=7", "discord.com/api/webhooks/123456/" + token + "?thread_id=7", []string{"embeds", "title"}, 256},
	{"https://ntfy.sh/" + token, "ntfy.sh/" + token, []string{"body"}, 4096},
	{"pagerduty://events.eu.pagerduty.com/R0" + strings.ToUpper(token[2:]), "events.eu.pagerduty.com:443/v2/enqueue", []string{"payload", "summary"}, 1024},
	{"https://corp.webhook.office.com/webhookb2/" + guid + "@" + guid + "/IncomingWebhook/" + token + "/" + guid + "/V2x", "corp.webhook.office.com/webhookb2/", []string{"sections", "text"}, 28_000},
	{"https://prod.logic.azure.com/workflows/1/triggers/manual/paths/invoke?sig=" + token, "prod.logic.azure.com/workflows/1/triggers/manual/paths/invoke?sig=" + token, []string{"attachments", "content", "body", "inlines", "text"}, 28_000},
	{"https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=" + token, "chat.googleapis.com/v1/spaces/A/messages?key=k&token=" + token, []string{"text"}, 4096},
	{"mattermost://chat.example.org/" + token, "chat.example.org/hooks/" + token, []string{"text"}, 4000},
	{"matrix://:" + token + "@chat.example.org/?rooms=!r:example.org", "chat.example.org/_matrix/client/", []string{"body"}, 32_000},
	{"telegram://123456:" + token + "@telegram?chats=42", "api.telegram.org/bot123456:" + token + "/sendMessage", []string{"text"}, 4096},
	{"ntfy://ntfy.example.org/" + token, "ntfy.example.org/" + token, []string{"body"}, 4096},
	{"pagerduty:///" + token, "events.pagerduty.com:443/v2/enqueue", []string{"payload", "summary"}, 1024},
	{"opsgenie://api.opsgenie.com/" + token, "api.opsgenie.com:443/v2/alerts", []string{"message"}, 130},
}

func startAllServices(t *testing.T) *services {
	var names []string
	for _, form := range forms {
		names = append(names, strings.FieldsFunc(form.target, func(r rune) bool { return r == '/' || r == ':' })[0])
	}
	return startServices(t, names...)
}

func TestEachServiceGetsItsOwnFormWithinItsLengthAndNoMentionOrMarkup(t *testing.T) {
	s, o := startAllServices(t), origin()
	item := flood(incident.Opened, evidence.Critical)
	const hostile = "@everyone <!channel> <users/all> *b* _i_ ~s~ `c` ||x|| [a](http://b) &lt;"
	o.Past = only(evidence.Episode{ID: "e", Direction: "high", Processes: &evidence.Processes{By: evidence.CPU, Commands: []evidence.Share{{Name: hostile, Value: 90}}}})
	o.Runbook = func(string) string { return strings.Repeat("€", 9000) }
	markup := regexp.MustCompile("[@<>&*~`|]|\\b_|_\\b|\\]\\(")
	for _, form := range forms {
		t.Run(form.target, func(t *testing.T) {
			table := Notify{Endpoint: Endpoint{URL: form.url}}
			require.Empty(t, table.Problems())
			to := table.Destinations(o)[0]
			require.NotContains(t, to.Name, token)
			_, err := to.Deliver(t.Context(), item)
			require.NoError(t, err)
			got := s.answer(http.StatusTooManyRequests)
			assert.True(t, strings.HasPrefix(got.url, form.target), got.url)
			text := got.at(form.text...)
			assert.Regexp(t, `^(\[web1\] CRITICAL: cpu high|Since )`, text)
			assert.LessOrEqual(t, utf8.RuneCountInString(text), form.limit)
			assert.NotRegexp(t, markup, text)

			_, err = to.Deliver(t.Context(), item)
			later, ok := errors.AsType[retry.LaterError](err)
			require.True(t, ok, err)
			assert.Equal(t, 7*time.Second, later.Wait)
			assert.ErrorContains(t, err, "the server says no")
			assert.NotContains(t, err.Error(), token)
			s.answer(0)
		})
	}
}

func TestPagersIncidentIsResolvedByItsRecovery(t *testing.T) {
	s := startAllServices(t)
	send := func(url string, closes bool) request {
		item := flood(incident.Opened, evidence.Critical)
		item.Notice.Closes = closes
		_, err := Notify{Endpoint: Endpoint{URL: url}}.Destinations(origin())[0].Deliver(t.Context(), item)
		require.NoError(t, err)
		return s.answer(0)
	}
	opened, closed := send("pagerduty://events.pagerduty.com/"+token, false), send("pagerduty://events.pagerduty.com/"+token, true)
	assert.Equal(t, []string{token, "trigger", "critical", "web1"}, []string{opened.at("routing_key"), opened.at("event_action"), opened.at("payload", "severity"), opened.at("payload", "source")})
	require.NotEmpty(t, opened.at("dedup_key"))
	assert.Equal(t, []string{"resolve", opened.at("dedup_key")}, []string{closed.at("event_action"), closed.at("dedup_key")})

	const orchestration = "R02DIJBZ4567890ABCDEFGHIJKLMNOPQ"
	assert.Equal(t, orchestration, send("pagerduty:///"+orchestration, false).at("routing_key"))
}

func (s *services) handleWith(handle func(http.ResponseWriter, request)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.handle = handle
}

func deliverTo(t *testing.T, e Endpoint, item outbox.Item) ([]string, error) {
	table := Notify{Endpoint: e}
	require.Empty(t, table.Problems())
	return table.Destinations(origin())[0].Deliver(t.Context(), item)
}

func TestOpsgenieHasOneOpenAlertOfTheIncidentsPriorityAndNoneAtItsEnd(t *testing.T) {
	s, open := startAllServices(t), new(sync.Map)
	s.handleWith(func(w http.ResponseWriter, r request) {
		assert.Equal(t, "GenieKey "+token, r.header.Get("Authorization"))
		if alias, closes := strings.CutSuffix(r.url, "/close?identifierType=alias"); closes {
			open.Delete(strings.TrimPrefix(alias, "api.opsgenie.com:443/v2/alerts/"))
		} else {
			open.LoadOrStore(r.at("alias"), r.at("priority")) // A repeat is only counted.
		}
		w.WriteHeader(http.StatusAccepted)
	})
	for _, step := range []struct {
		kind     incident.Kind
		severity evidence.Severity
		closes   bool
		want     string
	}{
		{incident.Opened, evidence.Warning, false, "P3"}, {incident.Escalated, evidence.Critical, false, "P1"},
		{incident.Eased, evidence.Warning, false, "P3"}, {incident.Recovered, evidence.Warning, true, ""},
		{incident.Opened, evidence.Critical, false, "P1"}, {incident.Eased, evidence.Warning, true, ""},
	} {
		item, priorities := flood(step.kind, step.severity), ""
		item.Notice.Closes = step.closes
		_, err := deliverTo(t, Endpoint{URL: "opsgenie://api.opsgenie.com/" + token}, item)
		require.NoError(t, err)
		for _, priority := range open.Range {
			priorities += priority.(string)
		}
		require.Equal(t, step.want, priorities, step)
	}
}

func TestMatrixIsSpokenAsItsSpecificationHasIt(t *testing.T) {
	s, shown := startAllServices(t), new(sync.Map)
	s.handleWith(func(w http.ResponseWriter, r request) {
		call := r.method + " " + strings.TrimPrefix(r.url, "chat.example.org/_matrix/client/v3/")
		switch {
		case call == "POST login" && r.at("identifier", "user") == "bot" && r.at("password") == "word" && r.at("device_id") != "":
			_, _ = io.WriteString(w, `{"access_token":"`+token+`"}`)
		case r.header.Get("Authorization") != "Bearer "+token:
			http.Error(w, `{"errcode":"M_MISSING_TOKEN"}`, http.StatusUnauthorized)
		case call == "POST join/%23ops:example.org" && r.fields != nil:
			_, _ = io.WriteString(w, `{"room_id":"!r:example.org"}`)
		case strings.HasPrefix(call, "PUT rooms/%21r:example.org/send/m.room.message/") && r.at("msgtype") == "m.text":
			shown.Store(call, true)
			_, _ = io.WriteString(w, `{"event_id":"$e"}`)
		default:
			http.Error(w, `{"errcode":"M_UNRECOGNIZED"}`, http.StatusNotFound)
		}
	})
	file := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte(token+"\n"), 0o600))
	for _, e := range []Endpoint{
		{URL: "matrix://:" + token + "@chat.example.org/?rooms=#ops:example.org"},
		{URL: "matrix://bot:word@chat.example.org/?room=ops:example.org"},
		{URL: "matrix://chat.example.org?rooms=ops:example.org", TokenFile: file},
	} {
		for _, id := range []string{"a-1", "a-2"} {
			item := flood(incident.Opened, evidence.Warning)
			item.Notice.ID = id
			_, err := deliverTo(t, e, item)
			require.NoError(t, err, e.URL)
		}
	}
	transactions := 0
	for range shown.Range {
		transactions++
	}
	require.Equal(t, 2, transactions, "a notice that is tried again is shown once")
}

func TestChatThatFailsCostsTheOthersNothingAndTheyHearItOnce(t *testing.T) {
	s, heard := startAllServices(t), make(chan string, 10)
	s.handleWith(func(w http.ResponseWriter, r request) {
		switch chat := r.at("chat_id"); chat {
		case "-1":
			http.Error(w, `{"ok":false,"error_code":400,"description":"Bad Request: chat not found"}`, http.StatusBadRequest)
		case "-2":
			http.Error(w, "", http.StatusBadGateway)
		default:
			heard <- chat
			_, _ = io.WriteString(w, `{"ok":true}`)
		}
	})
	e, item := Endpoint{URL: "telegram://123456:" + token + "@telegram?chats=-1,-2,@ops"}, flood(incident.Opened, evidence.Warning)
	for range 2 {
		reached, err := deliverTo(t, e, item)
		require.ErrorContains(t, err, "chat 2: api.telegram.org answered 502")
		require.NotErrorIs(t, err, mail.ErrRefused)
		item.Reached = append(item.Reached, reached...)
	}
	require.Len(t, heard, 1)
	require.Equal(t, "@ops", <-heard)

	e.URL = "telegram://123456:" + token + "@telegram?chats=@ops,@new"
	_, err := deliverTo(t, e, item)
	require.NoError(t, err)
	require.Len(t, heard, 1, "after an edit of the list")
	require.Equal(t, "@new", <-heard)
}

func TestWaitOrFailureThatIsOnlyInTheBodyIsHeeded(t *testing.T) {
	s := startAllServices(t)
	for url, body := range map[string]string{
		"telegram://123456:" + token + "@telegram?chats=42": `{"ok":false,"error_code":429,"description":"Too Many Requests: retry after 5","parameters":{"retry_after":5}}`,
		"matrix://:" + token + "@chat.example.org?rooms=a":  `{"errcode":"M_LIMIT_EXCEEDED","retry_after_ms":5000}`,
		"discord://" + token + "@123456":                    `{"message":"You are being rate limited.","retry_after":5.0,"global":false}`,
	} {
		s.handleWith(func(w http.ResponseWriter, _ request) { http.Error(w, body, http.StatusTooManyRequests) })
		_, err := deliverTo(t, Endpoint{URL: url}, flood(incident.Opened, evidence.Warning))
		later, _ := errors.AsType[retry.LaterError](err)
		require.Equal(t, 5*time.Second, later.Wait, err)
	}
	s.handleWith(func(w http.ResponseWriter, _ request) {
		_, _ = io.WriteString(w, "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429 with ContextId tcid=0")
	})
	connector := "https://corp.webhook.office.com/webhookb2/" + guid + "@" + guid + "/IncomingWebhook/" + token + "/" + guid + "/V2x"
	_, err := deliverTo(t, Endpoint{URL: connector}, flood(incident.Opened, evidence.Warning))
	require.ErrorContains(t, err, "answered 429")
}

func TestTokenFileIsSentToAServiceAndNotShown(t *testing.T) {
	s, file := startAllServices(t), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte("tk_"+token+"\r\n"), 0o600))
	s.answer(http.StatusForbidden)
	_, err := deliverTo(t, Endpoint{URL: "ntfy://ntfy.example.org/ops", TokenFile: file}, flood(incident.Opened, evidence.Warning))
	require.ErrorIs(t, err, mail.ErrDenied)
	require.NotContains(t, err.Error(), token)
	require.Equal(t, "Bearer tk_"+token, s.answer(0).header.Get("Authorization"))
}

func FuzzServiceURL(f *testing.F) {
	for _, form := range forms {
		f.Add(form.url)
	}
	f.Add("matrix://:a@b/?rooms=#c,,d")
	f.Fuzz(func(t *testing.T, url string) {
		scheme, err := relay.Scheme(url)
		if err != nil {
			return
		}
		for _, each := range relay.Split(url) {
			same, err := relay.Scheme(each)
			require.NoError(t, err)
			require.Equal(t, scheme, same)
		}
	})
}

func TestWebhookTableGivesAKnownServiceItsFormAndAFailureIsNeverASuccess(t *testing.T) {
	s := startAllServices(t)
	path := filepath.Join(t.TempDir(), "url")
	require.NoError(t, os.WriteFile(path, []byte("\ufeffhttps://discord.com/api/webhooks/123456/"+token+"\r\n"), 0o600))
	deliver := Webhook{Endpoint{URLFile: path}}.Destinations(origin())[0].Deliver
	s.answer(http.StatusBadRequest)
	_, err := deliver(t.Context(), flood(incident.Opened, evidence.Warning))
	require.ErrorIs(t, err, mail.ErrRefused)
	require.NotEmpty(t, s.answer(0).at("embeds", "title"))

	t.Setenv("SSL_CERT_FILE", path) // The library takes this failure for a success.
	_, err = Notify{Endpoint: Endpoint{URL: "telegram://123456:" + token + "@telegram?chats=42"}}.Destinations(origin())[0].Deliver(t.Context(), flood(incident.Opened, evidence.Warning))
	require.ErrorContains(t, err, "certificate")
	require.NotContains(t, err.Error(), token)
}

func TestBadURLIsExplainedWithoutBeingQuoted(t *testing.T) {
	for _, url := range []string{"gopher://x/" + token, "pagerduty://x/z" + token, "telegram://" + token + "@telegram", "://" + token, "ntfy://x/y?" + token + "=1", "matrix://:" + token + "@x/?rooms="} {
		problem := Notify{Endpoint: Endpoint{URL: url}}.Problems()["url"]
		require.Error(t, problem, url)
		require.NotContains(t, problem.Error(), token)
	}
}

func TestCommandGetsTheNoticeAsJSONWithNoShellAndIsEndedAtItsTimeout(t *testing.T) {
	dir := t.TempDir()
	deliver := func(command any, timeout string) error {
		table := Notify{Command: command, Timeout: timeout}
		require.Empty(t, table.Problems())
		_, err := table.Destinations(origin())[0].Deliver(t.Context(), flood(incident.Opened, evidence.Warning))
		return err
	}
	require.NoError(t, deliver("/usr/bin/tee "+dir+"/$HOME;x", ""))
	got, err := os.ReadFile(dir + "/$HOME;x")
	require.NoError(t, err)
	var notice document
	require.NoError(t, json.Unmarshal(got, &notice))
	assert.Equal(t, "web1 cpu", notice.Host+" "+notice.Concerns[0].Name)
	assert.ErrorContains(t, deliver([]any{"/bin/sh", "-c", "echo oops >&2; exit 3"}, ""), `exit status 3: "oops"`)
	assert.ErrorContains(t, deliver([]any{"/bin/sh", "-c", "sleep 600 & sleep 600"}, "50ms"), "no answer within 50ms")
}
