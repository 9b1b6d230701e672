package schedule

import (
	"fmt"
	"strings"
	"time"
)

const maxLetterBytes = 256 << 10

// message is the mail about one run.
type message struct {
	Date    time.Time `json:"date"`
	Subject string    `json:"subject"`
	Text    string    `json:"text"`
	// Reached are the addresses that have it already.
	Reached []string `json:"reached,omitempty"`
}

func compose(run Run, host string, maxLines int) message {
	subject := "scheduled run"
	if len(run.Anomalies) > 0 {
		subject = "run for " + run.Anomalies[0]
		if more := len(run.Anomalies) - 1; more > 0 {
			subject += fmt.Sprintf(" and %d more", more)
		}
	}
	switch {
	case run.LastGood:
		subject = "the policy is broken; the last good one is running"
	case run.Failed:
		subject += " failed"
	}

	var text strings.Builder
	shown, total := 0, strings.Count(run.Output, "\n")
	for line := range strings.Lines(run.Output) {
		if shown == maxLines || text.Len()+len(line) > maxLetterBytes {
			break
		}
		text.WriteString(line)
		shown++
	}
	if shown < total {
		fmt.Fprintf(&text, "\n[%d of %d lines are shown]\n", shown, total)
		if run.OutputFile != "" {
			fmt.Fprintf(&text, "All of it is in %s on %s.\n", run.OutputFile, host)
		}
	}
	return message{Date: run.Time, Subject: fmt.Sprintf("envagent on %s: %s", host, subject), Text: text.String()}
}
