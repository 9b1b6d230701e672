package agent

import (
	"fmt"

	"homeostat/agent/internal/parse"
	"homeostat/internal/plaintext"
)

// Mistake is an error at one place in a policy.
type Mistake struct {
	File string `json:"file"`
	// Line and Column count from 1, and Column counts characters.
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
	// Excerpt is the line, shortened if long and safe for a terminal.
	Excerpt string `json:"excerpt"`
	caret   int
}

// String gives the place and the problem, the line with a caret under it, and the remedy.
func (m Mistake) String() string {
	return fmt.Sprintf("%s:%d:%d: %s\n  %s\n  %*s\n  %s",
		plaintext.Safe(m.File), m.Line, m.Column, m.Problem, m.Excerpt, m.caret+1, "^", m.Remedy)
}

// CheckSyntax parses one policy file, without its imports, and runs nothing. The error is for a
// file that cannot be read or is too large.
func CheckSyntax(path string) ([]Mistake, error) {
	text, err := plaintext.ReadFile(path, parse.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	_, diagnostics := parse.Parse(string(text))
	mistakes := make([]Mistake, len(diagnostics))
	for i, d := range diagnostics {
		mistakes[i] = Mistake{path, d.Pos.Line, d.Pos.Column, d.Problem, d.Remedy, d.Excerpt, d.Caret}
	}
	return mistakes, nil
}
