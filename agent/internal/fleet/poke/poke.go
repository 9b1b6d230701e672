// Package poke asks a host to run its own policy now. A request holds no policy, command or option:
// only names of classes, which the host must have allowed.
package poke

import (
	"context"
	"net/http"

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
