// Package poke asks a host to run its own policy now. A request holds no policy, command or option:
// only names of classes, which the host must have allowed.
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
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/text/plaintext"
)

const (
	path            = "/v1/poke"
	maxRequestBytes = 8 << 10
	maxOutputBytes  = 64 << 10
	// maxAnswerBytes allows for JSON's escapes.
	maxAnswerBytes = 8 * maxOutputBytes
)

type request struct {
	Classes []string `json:"classes,omitempty"`
}

// Outcome is how a poked run ended.
type Outcome struct {
	// OK is true if the run came to its end, no rule failed and no policy was refused.
	OK bool `json:"ok"`
	// Refused is true if the main policy was not run.
	Refused bool          `json:"refused"`
	Dry     bool          `json:"dry_run"`
	Counts  report.Counts `json:"counts"`
	// Output is much as run -I prints it, without diffs.
	Output string `json:"output"`
}

// Summary is the outcome in one line.
func (o Outcome) Summary() string {
	if o.Refused {
		return "its policy was refused, so none of it was run"
	}
	return (&report.Run{Dry: o.Dry, Counts: o.Counts}).Summary()
}

// Send pokes a host, and waits for its run. The output is safe for a terminal.
func Send(ctx context.Context, client *peer.Client, classes []string) (Outcome, error) {
	var outcome Outcome
	if err := client.Call(ctx, http.MethodPost, path, request{classes}, &outcome, maxAnswerBytes); err != nil {
		return Outcome{}, err
	}
	outcome.Output = plaintext.SafeLines(outcome.Output)
	return outcome, nil
}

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
