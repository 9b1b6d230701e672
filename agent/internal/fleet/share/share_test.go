package share

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/peer/peertest"
)

// tree makes files whose content is their name, and links written as "NAME -> TARGET".
func tree(t *testing.T, names ...string) string {
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, name := range names {
		name, target, isLink := strings.Cut(name, " -> ")
		path := filepath.Join(top, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			require.NoError(t, os.Symlink(strings.ReplaceAll(target, "TOP", top), path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(name), 0o644))
		}
	}
	return top
}

// connect returns the client of a host named web1.
func connect(t *testing.T, register func(*peer.Server)) (*Client, *peertest.Host) {
	hub, web := peertest.New(t, "hub"), peertest.New(t, "web1")
	web.Join(hub)
	register(hub.Server)
	hub.Serve()
	return NewClient(web.Dial("hub")), web
}

func paths(t *testing.T, c *Client, q Query) (found []string) {
	t.Helper()
	listing, err := c.List(t.Context(), q, Listing{})
	require.NoError(t, err)
	for _, e := range listing.Entries[1:] {
		found = append(found, strings.TrimSpace(string(e.Path)+" "+e.Error))
	}
	return found
}

// refuses asks for the path as it is, on both routes.
func refuses(t *testing.T, c *Client, status int, path string) {
	t.Helper()
	for _, route := range []string{listRoute, contentRoute} {
		err := c.peer.Call(t.Context(), http.MethodGet, route+"?"+Query{Path: path}.encode(""), nil, nil, 1<<20)
		if refusal, ok := errors.AsType[*peer.Refusal](err); assert.True(t, ok, "%s of %q gave %v", route, path, err) {
			assert.Equal(t, status, refusal.Status, "%s of %q", route, path)
			assert.NotContains(t, refusal.Reason, "/", "it names a path of the server")
		}
	}
}

func everybody(path string) Rule { return Rule{Path: path, Peers: []string{"*"}} }

func TestNothingIsSharedByDefault(t *testing.T) {
	top := tree(t, "a")
	c, _ := connect(t, (&Server{Mounts: map[string]Mount{"/policy": func(identity.Peer) (string, error) { return top, nil }}}).Register)
	for _, path := range []string{"/", top, top + "/a", "/policy", "/policy/a"} {
		refuses(t, c, http.StatusForbidden, path)
	}
}

func TestNoPathOrLinkLeavesARoot(t *testing.T) {
	top := tree(t, "pub/a", "pub/sub/b", "pub/caf\xe9 %41\n", "pub/closed/key", "pub/state/key", "public/c", "secret/d", "db/e",
		"pub/in -> sub/b", "pub/out -> ../secret", "pub/abs -> TOP/secret/d", "pub/around -> closed/key", "pub/loop -> loop",
		"shut -> pub/closed")
	require.NoError(t, unix.Mkfifo(top+"/pub/pipe", 0o644))
	c, _ := connect(t, (&Server{Private: []string{top + "/pub/state"}, Rules: Rules{
		Admit: []Rule{{top + "/pub", []string{"web*"}}, {top + "/db", []string{"db1", "web"}}, everybody(top + "/pub/closed/key")},
		Deny:  []Rule{{top + "/shut", []string{"web1"}}, {top + "/pub/sub", []string{"web2"}}},
	}}).Register)

	for _, path := range []string{
		"", "/public/c", "/secret/d", "/secret/absent", "/db/e", "/pub/../secret/d", "/pub//a", "/pub/a\x00", "/pub/out", "/pub/out/d",
		"/pub/out/absent", "/pub/abs", "/pub/around", "/pub/loop", "/pub/closed", "/pub/closed/key", "/pub/state/key",
	} {
		refuses(t, c, http.StatusForbidden, top+path)
	}
	refuses(t, c, http.StatusNotFound, top+"/pub/absent")
	refuses(t, c, http.StatusConflict, top+"/pub/pipe")

	q := Query{Path: top + "/pub", Depth: MaxDepth}
	assert.Equal(t, []string{"a", "abs", "around", "caf\xe9 %41", "in", "loop", "out", "sub", "sub/b"}, paths(t, c, q))
	q.Depth, q.FollowLinks = 1, true
	kept := " " + errLinkKept.Error()
	assert.Equal(t, []string{"a", "abs" + kept, "around" + kept, "caf\xe9 %41", "in", "loop" + kept, "out" + kept, "sub"}, paths(t, c, q))
}

func TestAMountShowsEachPeerItsFolderAndNothingAroundIt(t *testing.T) {
	top := tree(t, "web1/cfagent.conf", "web1/db/password", "web1/up -> ../other", "other/x")
	c, _ := connect(t, (&Server{
		Rules:   Rules{Admit: []Rule{everybody("/policy")}, Deny: []Rule{everybody("/policy/db")}},
		Private: []string{top},
		Mounts:  map[string]Mount{"/policy": func(from identity.Peer) (string, error) { return top + "/" + from.Name, nil }},
	}).Register)
	assert.Equal(t, []string{"cfagent.conf", "up"}, paths(t, c, Query{Path: "/policy", Depth: MaxDepth}))
	refuses(t, c, http.StatusForbidden, "/policy/db/password")
	refuses(t, c, http.StatusForbidden, "/policy/up/x")
}

func TestAnUnchangedListingIsNotSentAgain(t *testing.T) {
	top := tree(t, "a", "b")
	c, web := connect(t, (&Server{Rules: Rules{Admit: []Rule{everybody(top)}}}).Register)
	memory, q := ListingCache{Dirs: web.Dirs}, Query{Path: top, Depth: 1}
	first, err := memory.List(t.Context(), c, q)
	require.NoError(t, err)
	var answer Listing
	require.NoError(t, c.peer.Call(t.Context(), http.MethodGet, listRoute+"?"+q.encode(first.Tag), nil, &answer, 100))
	assert.Equal(t, Listing{Tag: first.Tag}, answer)

	stored, _ := filepath.Glob(web.Dirs.Agent + "/listing-*")
	require.Len(t, stored, 1)
	text, err := os.ReadFile(stored[0])
	require.NoError(t, err)
	for _, content := range []string{string(text), strings.Replace(string(text), `"b"`, `"c"`, 1), "{"} {
		require.NoError(t, os.WriteFile(stored[0], []byte(content), 0o600))
		again, err := memory.List(t.Context(), c, q)
		require.NoError(t, err)
		assert.Equal(t, first, again)
	}

	require.NoError(t, os.WriteFile(top+"/a", []byte("A"), 0o644))
	changed, err := memory.List(t.Context(), c, q)
	require.NoError(t, err)
	for e, want := range map[Entry]error{changed.Entries[1]: nil, first.Entries[1]: errMismatch} {
		file, err := c.Open(t.Context(), top, e)
		require.NoError(t, err)
		_, err = io.ReadAll(file)
		assert.Equal(t, want, err)
		require.NoError(t, file.Close())
	}
}

func TestAListingThatIsNoTreeIsRefused(t *testing.T) {
	root, sum := Entry{Kind: Folder}, strings.Repeat("0", 64)
	file := func(path Name) Entry { return Entry{Path: path, Kind: Plain, SHA256: sum} }
	var sent []Entry
	c, _ := connect(t, func(s *peer.Server) {
		s.Handle("GET "+listRoute, 0, func(w http.ResponseWriter, _ *http.Request, _ identity.Peer) { peer.WriteJSON(w, newListing(sent)) })
	})
	for _, sent = range [][]Entry{
		nil, {file("a")}, {root, root}, {file(""), file("a")},
		{root, file("..")}, {root, file("../a")}, {root, file("/a")}, {root, file(".")}, {root, file("a\x00")}, {root, file("a/b")},
		{root, {Path: "a", Kind: Link, Target: "/"}, file("a/b")},
		{root, {Path: "a", Kind: Folder}, {Path: "a", Kind: Link, Target: "/"}},
		{root, {Path: "a", Kind: Plain, SHA256: sum, Mode: 0o4755}}, {root, {Path: "a", Kind: "device"}},
		{root, {Path: "a", Kind: Plain, SHA256: sum, Size: MaxFileBytes + 1}},
	} {
		_, err := c.List(t.Context(), Query{Path: "/x"}, Listing{})
		assert.ErrorContains(t, err, "is refused", "%+v", sent)
	}
}

func TestEveryEntryOfAnAcceptedListingLiesInAListedFolder(t *testing.T) {
	names := rapid.SampledFrom([]Name{"a", "b", "a/a", "a/b", "b/a", "a/a/a", "a/..", "a/", "..", ""})
	rapid.Check(t, func(t *rapid.T) {
		entries := []Entry{{Kind: Folder}}
		for _, name := range rapid.SliceOfN(names, 1, 4).Draw(t, "names") {
			entries = append(entries, Entry{Path: name, Kind: rapid.SampledFrom([]Kind{Folder, Link}).Draw(t, "kind"), Target: "/"})
		}
		if checkTree(entries) != nil {
			return
		}
		kinds := map[string]Kind{"/dest": Folder}
		for _, e := range entries[1:] {
			path := filepath.Join("/dest", string(e.Path))
			require.Equal(t, Folder, kinds[filepath.Dir(path)])
			require.Empty(t, kinds[path])
			kinds[path] = e.Kind
		}
	})
}

func TestParsePeerRefusesAddresses(t *testing.T) {
	for _, word := range []string{"*", "Web1", "web?", "*.example.org", "sha256-" + strings.Repeat("A", 64)} {
		parsed, err := ParsePeer(word)
		require.NoError(t, err)
		assert.Equal(t, strings.ToLower(word), parsed)
	}
	for _, word := range []string{"192.0.2.1", "192.0.2.*", "192.0.2", "192.0.2.0/24", "2001:db8::1", "sha256-ab", "web[", "$(hosts)"} {
		_, err := ParsePeer(word)
		assert.Error(t, err, word)
	}
}
