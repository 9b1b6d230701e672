package poke

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
)

// Receiver answers pokes, with one run at a time.
type Receiver struct {
	// Peers are the names or fingerprints of those who may poke, and Classes what they may set.
	Peers, Classes []string
	// Run runs the host's policy with those classes. It is not ended when the caller goes away.
	Run func(classes []string) (Outcome, error)
	Log func(message string)

	running sync.Mutex
}

// Listen adds the route.
func (p *Receiver) Listen(server *peer.Server) {
	server.Handle("POST "+path, maxRequestBytes, p.answer)
}

// Wait returns when no run is under way.
func (p *Receiver) Wait() {
	p.running.Lock()
	defer p.running.Unlock()
}

func (p *Receiver) answer(w http.ResponseWriter, r *http.Request, from identity.Peer) {
	var asked request
	if !peer.ReadJSON(w, r, &asked) {
		return
	}
	if reason := p.objection(from, asked.Classes); reason != "" {
		p.Log("refused a poke: " + reason)
		http.Error(w, reason, http.StatusForbidden)
		return
	}
	if !p.running.TryLock() {
		http.Error(w, "it is still running for an earlier poke; try again later", http.StatusConflict)
		return
	}
	p.Log(strings.TrimSuffix("poked by "+from.Name+" with "+strings.Join(asked.Classes, ","), " with "))
	outcome, err := p.run(r.Context(), asked.Classes)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	peer.WriteJSON(w, outcome)
}

func (p *Receiver) objection(from identity.Peer, classes []string) string {
	if !slices.ContainsFunc(p.Peers, from.Is) {
		return from.Name + " is not among the PokePeers of the server's file"
	}
	for _, class := range classes {
		if !slices.Contains(p.Classes, class) {
			return fmt.Sprintf("%s may not set %.80q, which is not among the PokeClasses of the server's file", from.Name, class)
		}
	}
	return ""
}

// run unlocks running when the run ends. If ctx ends first, it returns and lets the run go on.
func (p *Receiver) run(ctx context.Context, classes []string) (Outcome, error) {
	var outcome Outcome
	ended := make(chan error, 1)
	go func() {
		var err error
		if outcome, err = p.Run(classes); err != nil {
			p.Log(err.Error())
		} else {
			p.Log("the poked run ended: " + outcome.Summary())
		}
		p.running.Unlock()
		ended <- err
	}()
	select {
	case err := <-ended:
		return outcome, err
	case <-ctx.Done():
		return Outcome{}, ctx.Err()
	}
}
