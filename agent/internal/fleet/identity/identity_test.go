package identity_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func key(n int) identity.Fingerprint { return identity.Fingerprint(fmt.Sprintf("sha256-%064x", n)) }

func host(n int) identity.Peer { return identity.Peer{Name: fmt.Sprint("web", n), Fingerprint: key(n)} }

func TestAHostMakesOneKeyAndNeverReplacesIt(t *testing.T) {
	dirs := statedir.Under(t.TempDir())
	_, err := identity.LoadKey(dirs)
	require.ErrorIs(t, err, identity.ErrNoKey)
	made := make([]identity.Key, 8)
	var all sync.WaitGroup
	for i := range made {
		all.Go(func() { made[i], _ = identity.EnsureKey(dirs) })
	}
	all.Wait()
	kept, err := identity.LoadKey(dirs)
	require.NoError(t, err)
	for _, k := range made {
		assert.Equal(t, kept.Fingerprint, k.Fingerprint)
	}

	path := filepath.Join(dirs.Agent, "key.json")
	require.NoError(t, os.Chmod(path, 0o640))
	_, err = identity.EnsureKey(dirs)
	require.ErrorContains(t, err, "open to other users")
	for text, want := range map[string]error{
		"": statefile.ErrDamaged, `{"version":1,"content":{"ed25519_seed":"AAAA"}}`: statefile.ErrDamaged, `{"version":2}`: statefile.ErrNewer,
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err = identity.EnsureKey(dirs)
		require.ErrorIs(t, err, want)
		after, _ := os.ReadFile(path)
		assert.Equal(t, text, string(after))
	}
}

func TestNamesAndAddresses(t *testing.T) {
	for _, bad := range []string{"", ".", "..", "../x", "a/b", "a b", "a:b", "a*", "-f", "a\nb", "10.0.0.1", string(key(1)), "é", strings.Repeat("a", 201)} {
		_, err := identity.ParseName(bad)
		require.Error(t, err, "%q", bad)
	}
	for text, want := range map[string]string{
		"hub": "hub:5308", "hub.example.org:1": "hub.example.org:1", "::1": "[::1]:5308", "[::1]": "[::1]:5308", "[::1]:80": "[::1]:80",
		"": "", ":80": "", "hub:": "", "hub:0": "", "hub:65536": "", "https://hub": "", "hub/x": "",
	} {
		got, err := identity.ParseAddress(text)
		assert.Equal(t, want, got, text)
		assert.Equal(t, want == "", err != nil, text)
	}
}

func TestATokenAdmitsOnlyItsCountEvenAllAtOnce(t *testing.T) {
	dirs := statedir.Under(t.TempDir())
	secret, err := identity.Open(dirs).Invite(identity.Token{Uses: 3, Expires: now.Add(time.Hour)}, now)
	require.NoError(t, err)
	stored, _ := os.ReadFile(filepath.Join(dirs.Agent, "peers.json"))
	assert.NotContains(t, string(stored), secret)
	var admitted atomic.Int32
	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			if _, err := identity.Open(dirs).Enrol(secret, host(i), now); err == nil {
				admitted.Add(1)
			} else {
				assert.ErrorIs(t, err, identity.ErrBadToken)
			}
		})
	}
	all.Wait()
	peers, err := identity.Open(dirs).Trusted()
	require.NoError(t, err)
	assert.Len(t, peers, 3)
	assert.EqualValues(t, 3, admitted.Load())
}

func TestARefusalSpendsNothing(t *testing.T) {
	store := identity.Open(statedir.Under(t.TempDir()))
	require.NoError(t, store.Trust(host(1)))
	_, err := store.Revoke(string(key(2)), now)
	require.NoError(t, err)
	secret, err := store.Invite(identity.Token{Uses: 1, Expires: now.Add(time.Hour)}, now)
	require.NoError(t, err)

	_, err = store.Enrol("guess", host(3), now)
	require.ErrorIs(t, err, identity.ErrBadToken)
	_, err = store.Enrol(secret, host(3), now.Add(time.Hour))
	require.ErrorIs(t, err, identity.ErrBadToken)
	_, err = store.Enrol(secret, host(2), now)
	require.ErrorIs(t, err, identity.ErrRevoked)
	_, err = store.Enrol(secret, identity.Peer{Name: "WEB1", Fingerprint: key(3)}, now)
	require.ErrorIs(t, err, identity.ErrTaken)
	again, err := store.Enrol(secret, identity.Peer{Name: "other", Fingerprint: key(1)}, now)
	require.NoError(t, err)
	assert.Equal(t, "web1", again.Name)

	joined, err := store.Enrol(secret, identity.Peer{Name: "web3", Fingerprint: key(3), Hub: true}, now)
	require.NoError(t, err)
	assert.False(t, joined.Hub, "joining makes nobody this host's hub")
}

func TestDamageTrustsNobodyAndIsNotOverwritten(t *testing.T) {
	dirs := statedir.Under(t.TempDir())
	store, path := identity.Open(dirs), filepath.Join(dirs.Agent, "peers.json")
	require.NoError(t, store.Trust(host(1)))
	_, err := store.Find("web1")
	require.NoError(t, err)
	good, _ := os.ReadFile(path)
	for _, text := range []string{"", string(good[:40]), strings.Replace(string(good), "web1", "../x", 1), `{"version":2}`} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err = store.Find("web1")
		require.ErrorContains(t, err, path)
		require.Error(t, store.Trust(host(2)))
		after, _ := os.ReadFile(path)
		assert.Equal(t, text, string(after))
	}
	require.NoError(t, os.WriteFile(path, good, 0o600))
	_, err = store.Find("web1")
	require.NoError(t, err)
}

func TestAReaderFollowsEveryChange(t *testing.T) {
	names := []string{"a", "b", "c"}
	random := rand.New(rand.NewPCG(1, 2))
	dirs := statedir.Under(t.TempDir())
	writer, reader := identity.Open(dirs), identity.Open(dirs)
	owner, revoked := map[string]identity.Fingerprint{}, map[identity.Fingerprint]bool{}
	for range 200 {
		name, k := names[random.IntN(3)], key(random.IntN(4))
		action := []string{"trust", "trust", "revoke", "forget"}[random.IntN(4)]
		if action == "trust" && (revoked[k] || owner[name] != "" && owner[name] != k) {
			require.Error(t, writer.Trust(identity.Peer{Name: name, Fingerprint: k}))
			continue
		}
		for n, old := range owner {
			if old == k {
				delete(owner, n)
			}
		}
		switch revoked[k] = action == "revoke"; action {
		case "trust":
			owner[name] = k
			require.NoError(t, writer.Trust(identity.Peer{Name: name, Fingerprint: k}))
		case "revoke":
			_, _ = writer.Revoke(string(k), now)
		default:
			_, _ = writer.Forget(string(k))
		}
		for _, n := range names {
			found, _ := reader.Find(n)
			require.Equal(t, owner[n], found.Fingerprint)
		}
	}
}
