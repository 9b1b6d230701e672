package alerts

import (
	"context"
	"fmt"
	"math"
	"strings"

	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// maxPrinted is in bytes. Output is kept and mailed, so it must stay small.
const maxPrinted = 64 << 10

type printFile struct {
	path  string
	lines int
}

func compilePrintFile(r *rule.Reader, arguments []rule.Value) rule.Action {
	p := printFile{path: r.Path(arguments[0]), lines: math.MaxInt32}
	if lines := arguments[1]; lines.Text != "" && lines.Text != "inf" {
		p.lines = r.Number(lines, "lines", 1, 1, math.MaxInt32)
	}
	return p
}

func (p printFile) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	text, more, err := function.Head(host.FS, p.path, maxPrinted)
	if err != nil {
		return rule.Unknown, err
	}
	if lines := strings.Split(text, "\n"); len(lines) > p.lines {
		text = strings.Join(lines[:p.lines], "\n")
	} else if more {
		text += fmt.Sprintf("\n(%s goes on beyond %d KiB)", p.path, maxPrinted>>10)
	}
	host.Submit(plan.Step{Object: p.path, Message: strings.TrimRight(text, "\n")})
	return rule.Yes, nil
}
