package share

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/identity"
)

// FuzzListing covers what one peer says to another of files, and the names and addresses of peers.
func FuzzListing(f *testing.F) {
	f.Add(`[{"kind":"folder"},{"path":"a%20b","kind":"folder"},{"path":"a%20b/c","kind":"link","target":".."},{"path":"d","kind":"file","error":"x"}]`)
	for _, seed := range []string{"web*", "[::1]:80", "Hub.example.org", "sha256-" + strings.Repeat("aB", 32)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (string, error){ParsePeer, identity.ParseName, identity.ParseAddress} {
			if once, err := parse(text); err == nil {
				twice, err := parse(once)
				require.NoError(t, err)
				require.Equal(t, once, twice)
			}
		}
		if name, err := identity.ParseName(text); err == nil {
			require.True(t, filepath.IsLocal(name) && filepath.Base(name) == name)
		}
		var entries []Entry
		if json.Unmarshal([]byte(text), &entries) != nil || checkTree(entries) != nil {
			return
		}
		kinds := map[string]Kind{".": entries[0].Kind}
		for _, e := range entries[1:] {
			name := filepath.Clean(string(e.Path))
			require.True(t, filepath.IsLocal(name))
			require.NotContains(t, kinds, name)
			require.Equal(t, Folder, kinds[filepath.Dir(name)])
			kinds[name] = e.Kind
		}
	})
}
