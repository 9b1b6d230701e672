package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/lang/policy"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/trust"
)

// joinTime bounds the exchange with the hub.
const joinTime = time.Minute

// JoinOptions say which hub to join.
type JoinOptions struct {
	Dirs statedir.Dirs
	// Address is HOST or HOST:PORT. Fingerprint and Token are from the hub's Invitation.
	Address, Fingerprint, Token string
	// Name is what this host asks to be called, by default its host name up to the first dot.
	Name string
	// HubName is what this host's policy calls the hub, by default "hub".
	HubName string
	// Port is where this host would serve, or 0 if it will not.
	Port uint16
	// Inputs is the policy's folder. Empty means the default.
	Inputs string
}

// JoinReport is how a host was enrolled.
type JoinReport struct {
	// Name is what the hub calls this host, and Fingerprint is this host's.
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
	Hub         Peer   `json:"hub"`
	// Update is the path of update.conf. Written is false if Join left the folder alone, since it is not empty.
	Update  string `json:"update"`
	Written bool   `json:"written"`
	// Suggested is the text for Update, if a folder without one was left alone.
	Suggested string `json:"suggested,omitempty"`
}

// Join makes this host and a hub trust each other, and starts a policy folder that follows the hub.
// It is safe to repeat, and spends the token only once.
func Join(ctx context.Context, o JoinOptions) (JoinReport, error) {
	hub, application, err := o.parse()
	if err != nil {
		return JoinReport{}, badRequest(err)
	}
	inputs, err := filepath.Abs(cmp.Or(o.Inputs, filepath.Dir(policy.DefaultPath())))
	if err != nil {
		return JoinReport{}, err
	}
	if strings.ContainsAny(inputs, "\"$\\:\n") {
		return JoinReport{}, badRequest(fmt.Errorf(`a policy cannot name the folder %q; choose one without a quote, dollar sign, backslash or colon`, inputs))
	}
	store := identity.Open(o.Dirs)
	if err := store.CanTrust(hub); err != nil {
		return JoinReport{}, markBadRequest(err)
	}
	key, err := identity.EnsureKey(o.Dirs)
	if err != nil {
		return JoinReport{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, joinTime)
	defer cancel()
	client := peer.NewClient(key, hub)
	defer client.Close()
	report := JoinReport{Fingerprint: string(key.Fingerprint), Hub: peerOf(hub), Update: filepath.Join(inputs, policy.UpdateName)}
	if report.Name, err = client.Join(ctx, application); err != nil {
		return report, err
	}
	if err := store.Trust(hub); err != nil {
		return report, err
	}
	if hub.Fingerprint == key.Fingerprint { // A hub that joins itself has one list, and so one name.
		report.Name = hub.Name
	}
	if err := report.startPolicy(inputs); err != nil {
		return report, fmt.Errorf("joined as %s, but cannot start a policy: %w; mend that or give --inputs, and join again", report.Name, err)
	}
	return report, store.Saw(map[identity.Fingerprint]time.Time{hub.Fingerprint: time.Now()})
}

func (o JoinOptions) parse() (hub identity.Peer, a peer.Application, err error) {
	hub = identity.Peer{Name: cmp.Or(o.HubName, "hub"), Fingerprint: identity.Fingerprint(o.Fingerprint), Hub: true, Added: time.Now()}
	if hub.Address, err = identity.ParseAddress(o.Address); err != nil {
		return hub, a, err
	}
	if hub, err = hub.Normal(); err != nil {
		return hub, a, err
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	a = peer.Application{Token: o.Token, Port: o.Port}
	a.Name, err = identity.ParseName(cmp.Or(o.Name, host))
	return hub, a, err
}

// startPolicy leaves alone a folder that has files, which the hub's policy would replace.
func (r *JoinReport) startPolicy(inputs string) error {
	if _, err := os.Lstat(r.Update); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text := startingUpdate(r.Hub.Name, inputs)
	if entries, _ := os.ReadDir(inputs); len(entries) > 0 {
		r.Suggested = text
		return nil
	}
	if err := os.MkdirAll(inputs, 0o755); err != nil {
		return err
	}
	if err := atomicfile.Write(r.Update, []byte(text), 0o644); err != nil {
		return err
	}
	r.Written = true
	return trust.Check(r.Update)
}

func startingUpdate(hub, inputs string) string {
	return fmt.Sprintf(`# Fetches this host's policy from its hub, before each run.
control:
  actionsequence = ( copy )
  IfElapsed = ( 0 )

copy:
  /policy dest="%s" server=%s recurse=inf purge=true backup=false
`, inputs, hub)
}
