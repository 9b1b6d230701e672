package main

import (
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// relay stands between a host and its server. It counts what the server sends, and ends that at a limit.
type relay struct {
	sent, limit, calls atomic.Int64
	// stalled, if somebody waits on it, is told of the limit. The connection then stays open until the host ends it.
	stalled chan struct{}
}

func (r *relay) carry(host net.Conn, address string) {
	defer host.Close()
	server, err := net.Dial("tcp", address) //nolint:noctx // It is on loopback.
	if err != nil {
		return
	}
	defer server.Close()
	ended := make(chan struct{})
	go func() { _, _ = io.Copy(server, host); _ = server.Close(); close(ended) }()
	for buffer := make([]byte, 4096); ; {
		n, err := server.Read(buffer)
		if r.sent.Add(int64(n)) > r.limit.Load() {
			select {
			case r.stalled <- struct{}{}:
				<-ended
			default:
			}
			return
		}
		if _, _ = host.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// allow starts the count anew.
func (r *relay) allow(bytes int64) { r.sent.Store(0); r.calls.Store(0); r.limit.Store(bytes) }

// fileServer starts a server of TOP/master, which a host named web1 knows by a name.
func (h keyHolder) fileServer(name, rules string) (master string, r *relay) {
	server := newKeyHolder(h.t)
	master = server.top + "/master"
	require.NoError(h.t, os.Mkdir(master, 0o755))
	writeFile(h.t, server.top+"/inputs/cfservd.conf", strings.ReplaceAll(rules, "MASTER", master))
	server.exits(0, "key", "trust", "web1", strings.TrimSpace(h.exits(0, "key")))
	_, await := server.serve("--listen", "127.0.0.1:0")
	serving := strings.Fields(await("serving on "))

	listener, err := new(net.ListenConfig).Listen(h.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(h.t, err)
	h.t.Cleanup(func() { _ = listener.Close() })
	r = &relay{stalled: make(chan struct{})}
	r.allow(math.MaxInt64)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			r.calls.Add(1)
			go r.carry(conn, serving[0])
		}
	}()
	h.exits(0, "key", "trust", name, strings.TrimSpace(server.exits(0, "key")), "--address", listener.Addr().String())
	return master, r
}

func (h keyHolder) copies(code int, rules string, flags ...string) string {
	h.t.Helper()
	writeFile(h.t, h.top+"/copy.cf", "control: actionsequence = ( copy ) both = ( one:two )\ncopy:\n"+strings.ReplaceAll(rules, "TOP", h.top))
	return h.exits(code, append([]string{"run", "-K", "-I", "-f", h.top + "/copy.cf"}, flags...)...)
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestCopyFromAServerSendsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	web := newKeyHolder(t)
	master, wire := web.fileServer("one", "control: webs = ( web0:web1 )\nadmit: MASTER $(webs)\ndeny: MASTER/closed *\n!any:: MASTER *")
	text := strings.Repeat("a line\n", 30_000)
	for name, content := range map[string]string{"text": text, "a/b/empty": "", "a/tool": "#!", "closed/x": "x", ".git/x": "x", "x.bak": "x"} {
		writeFile(t, master+"/"+name, content)
	}
	for i := range 100 {
		require.NoError(t, os.Symlink("tool", master+"/a/link"+strings.Repeat("s", i)))
	}
	require.NoError(t, os.Chmod(master+"/a/tool", 0o750|os.ModeSetuid))
	writeFile(t, web.top+"/out/stale/file", "old")
	rule := master + " dest=TOP/out server=one recurse=inf purge=true ignore=.git exclude=*.bak encrypt=true verify=true\n"

	before := snapshot(t, web.top+"/out") + snapshot(t, web.top+"/state")
	assert.Contains(t, web.copies(0, rule, "-n"), "+#!")
	assert.Equal(t, before, snapshot(t, web.top+"/out")+snapshot(t, web.top+"/state"))

	wire.allow(math.MaxInt64)
	web.copies(0, rule)
	assert.Less(t, wire.sent.Load(), int64(len(text)*3/2), "a file is sent once")
	assert.Equal(t, text, contentOf(t, web.top+"/out/text"))
	assert.Equal(t, "#!", contentOf(t, web.top+"/out/a/link"))
	assert.FileExists(t, web.top+"/out/a/b/empty")
	assert.Contains(t, snapshot(t, web.top+"/out/a/tool"), "mode=100750")
	top, _ := filepath.Glob(web.top + "/out/*")
	assert.Equal(t, []string{web.top + "/out/a", web.top + "/out/text"}, top)

	wire.allow(math.MaxInt64)
	assert.Empty(t, web.copies(0, rule+rule))
	assert.Less(t, wire.sent.Load(), int64(4000), "neither files nor the listing are sent again")
	assert.EqualValues(t, 1, wire.calls.Load())

	writeFile(t, web.top+"/out/a/tool", "!#")
	assert.Contains(t, web.copies(0, rule), "a/tool: replace the content", "a later edit is undone")
	web.copies(0, master+"/a/link dest=TOP/single/ server=one mode=600\n"+master+"/a dest=TOP/flat server=one linktype=copy include=link")
	assert.Contains(t, snapshot(t, web.top+"/single/link"), "mode=100600")
	assert.Regexp(t, `^.*\n.*/flat/link mode=100750.*\n$`, snapshot(t, web.top+"/flat"))

	assert.Contains(t, web.copies(1, master+"/closed dest=TOP/out server=one purge=true"), "not shared with this host")
	assert.Contains(t, web.copies(1, master+"/absent dest=TOP/out server=one purge=true"), "does not exist")
	assert.FileExists(t, web.top+"/out/text")
}

func TestACutTransferLeavesTheOldFileAndTheNextServerTakesOver(t *testing.T) {
	t.Parallel()
	web := newKeyHolder(t)
	master, first := web.fileServer("one", "admit: MASTER *")
	_, second := web.fileServer("two", "admit: "+master+" web1")
	big := strings.Repeat("new", 1<<20)
	writeFile(t, master+"/big", big)
	writeFile(t, web.top+"/out/big", "old")
	writeFile(t, web.top+"/out/stale", "old")
	rule := master + " dest=TOP/out server=$(both) purge=true backup=false failover=away\n"
	alert := "alerts: away:: \"nobody answers\""

	first.allow(1 << 20)
	second.allow(0)
	before := snapshot(t, web.top+"/out")
	output := web.copies(1, rule+rule+alert)
	assert.Contains(t, output, "the transfer from one was cut")
	assert.Contains(t, output, "nobody answers")
	assert.Equal(t, before, snapshot(t, web.top+"/out"))
	assert.EqualValues(t, 1, second.calls.Load(), "a server that is away is tried once in a run")

	first.allow(0)
	second.allow(math.MaxInt64)
	assert.NotContains(t, web.copies(0, rule+alert), "nobody answers")
	assert.Equal(t, len(big), len(contentOf(t, web.top+"/out/big")))
	assert.NoFileExists(t, web.top+"/out/stale")

	first.allow(math.MaxInt64)
	second.allow(math.MaxInt64)
	web.copies(0, rule)
	assert.Zero(t, second.calls.Load())
	web.copies(0, master+"/big dest=TOP/local server=stranger,localhost")
	assert.FileExists(t, web.top+"/local")
}

func TestServeRefusesRulesThatCouldShareTooMuch(t *testing.T) {
	t.Parallel()
	hub := newKeyHolder(t)
	for rules, want := range map[string]string{
		"deny: /srv 192.0.2.*":                       "known by its key",
		"deny: /srv $(nobody)":                       "no peer's name",
		"deny: /srv/*.key web1":                      "wildcards",
		"admit: /srv web1 root=web1":                 "root= is not carried out",
		"admit: srv/x web1":                          "absolute",
		"control: e = ( \"\" )\nadmit: /$(e) web1":   "empty variable",
		"control: e = ( \"\" )\ndeny: /srv \"$(e)\"": "no peers",
	} {
		writeFile(t, hub.top+"/inputs/cfservd.conf", rules)
		assert.Contains(t, hub.exits(2, "serve", "--listen", "127.0.0.1:0"), want)
	}
}

func TestARuleSucceedsIfTheNextServerFinishesIt(t *testing.T) {
	t.Parallel()
	web := newKeyHolder(t)
	master, first := web.fileServer("one", "admit: MASTER *")
	web.fileServer("two", "admit: "+master+" *")
	for _, name := range []string{"a", "b", "c"} {
		writeFile(t, master+"/"+name, strings.Repeat(name, 2<<20))
	}
	first.allow(3 << 20)
	output := web.copies(0, master+" dest=TOP/out server=$(both) failover=away\nalerts: away:: \"nobody answers\"", "-v")
	assert.Contains(t, output, "copied from two, since the transfer from one was cut")
	assert.NotContains(t, output, "\nnobody answers")
	assert.NotContains(t, web.exits(0, "history"), "failed")
	for _, name := range []string{"a", "b", "c"} {
		assert.True(t, contentOf(t, master+"/"+name) == contentOf(t, web.top+"/out/"+name), name) //nolint:testifylint // A diff would be megabytes.
	}
}

func TestCheckReadsAServersFileAsServeDoes(t *testing.T) {
	t.Parallel()
	hub := newKeyHolder(t)
	check := func(code int, name, text string) string {
		writeFile(t, hub.top+"/"+name, strings.ReplaceAll(text, "TOP", hub.top))
		return hub.exits(code, "check", "-f", hub.top+"/"+name)
	}
	assert.Equal(t, hub.top+"/site.cf: the policy is valid\n", check(0, "site.cf", `control: PolicyRepository = ( TOP/repo )
  Port = ( ExecResult(/usr/bin/touch TOP/executed) ) PokePeers = ( ExecResult(/usr/bin/touch TOP/executed) )
  MetricsListen = ( 127.0.0.1:0 )
  solaris:: root = ( /export ) friends = ( a:b )
groups: solaris = ( sun1 )
grant: /policy * 
  /srv $(PokePeers)
  solaris:: $(root)/x $(friends)`))
	assert.NoFileExists(t, hub.top+"/executed")
	assert.NoDirExists(t, hub.top+"/state")

	output := check(2, "cfservd.conf", "control: Port = ( 70000 ) PokePeers = ( 192.0.2.1 ) SilentAfter = ( 5x )\nadmit: solaris:: /srv 192.0.2.*")
	for _, want := range []string{"Port cannot be", "not a peer's name", "SilentAfter cannot be", "known by its key"} {
		assert.Contains(t, output, want)
	}
	assert.Contains(t, check(2, "hub.conf", "tidy: /x pattern=*"), "a server does not carry out tidy")
	assert.Contains(t, check(0, "hub.conf", "control: PolicyRepository = ( TOP/repo )"), "no host may fetch")
	assert.Contains(t, check(0, "cfagent.conf", "admit: /srv *"), "admit is for a file server")

	const old = "control: TrustKeysFrom = ( 192.0.2.1 )\nadmit: /srv *\ndeny: /srv *.dmz.example.org"
	assert.Regexp(t, `(?s)TrustKeysFrom has no effect.*dmz.example.org matches no peer`, check(0, "cfservd.conf", old))
	hub.exits(0, "key", "trust", "a.dmz.example.org", strings.TrimSpace(hub.another().exits(0, "key")))
	assert.NotContains(t, check(0, "cfservd.conf", old), "matches no peer")
}

// The example of section 1.4 of Burgess's overview of cfengine, which calls it unclear. Only the paths are moved.
func TestThePapersListsOfServersAndModes(t *testing.T) {
	t.Parallel()
	web := newKeyHolder(t)
	master, _ := web.fileServer("host2", "control: list = ( host1,web1,host3 )\nadmit: MASTER/passwd $(list)")
	writeFile(t, master+"/passwd", "root")
	writeFile(t, web.top+"/lists.cf", "control: actionsequence = ( copy )\nlist = ( host1,host2,host3 )\nperms = ( 0644,0645,0700 )\ncopy:\n"+
		master+"/passwd\ndest="+web.top+"/passwd\nserver=$(list)\nmode=$(perms)\n")
	assert.Contains(t, web.exits(0, "check", "-f", web.top+"/lists.cf"), "only 0700 counts")
	web.exits(0, "run", "-f", web.top+"/lists.cf")
	assert.Contains(t, snapshot(t, web.top+"/passwd"), "mode=100700")
}

func TestAServersEmptyFolderPurgesNothing(t *testing.T) {
	t.Parallel()
	web := newKeyHolder(t)
	master, _ := web.fileServer("one", "admit: MASTER *")
	require.NoError(t, os.MkdirAll(master+"/mounted/lost+found", 0o755))
	writeFile(t, master+"/mounted/.git/HEAD", "")
	writeFile(t, web.top+"/out/mounted/deep/data", "mine")
	writeFile(t, web.top+"/out/stale", "old")
	rule := master + " dest=TOP/out server=one recurse=inf purge=true ignore=.git\n"
	assert.Contains(t, web.copies(1, rule), master+" holds no file")
	assert.FileExists(t, web.top+"/out/stale")

	writeFile(t, master+"/next/index", "")
	assert.Contains(t, web.copies(1, rule), master+"/mounted holds no file")
	assert.FileExists(t, web.top+"/out/mounted/deep/data")
	assert.NoFileExists(t, web.top+"/out/stale")

	writeFile(t, master+"/mounted/other", "")
	web.copies(0, rule)
	assert.NoDirExists(t, web.top+"/out/mounted/deep")
}
