package editfiles

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/apply"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/internal/state/statedir"
)

// barePolicy has the class any, the variable site, and nothing else.
type barePolicy struct{}

func (barePolicy) Setting(string) (rule.Value, bool) { return rule.Value{}, false }
func (barePolicy) Format(string) (rule.Filter, bool) { return rule.Filter{}, false }
func (barePolicy) Protecting() []rule.Rule           { return nil }
func (barePolicy) Filter(string) (rule.Filter, bool) { return rule.Filter{}, false }
func (barePolicy) Ignored() ([]string, error)        { return nil, nil }
func (barePolicy) Holds(class string) (bool, error)  { return class == "any", nil }
func (barePolicy) Expand(text string) rule.Value {
	return rule.Value{Text: strings.ReplaceAll(text, "$(site)", "home")}
}

func compileBlock(t require.TestingT, edits string) (rule.Action, []rule.Problem) {
	parsed, mistakes := parse.Parse("editfiles: { /file "+edits+" }", rule.Table{Section})
	require.Empty(t, mistakes)
	block := parsed.Sections[0].Items[0].(*parse.EditBlock)
	r := rule.NewReader(rule.Rule{Subject: rule.Value{Text: "/file"}, Edits: editsOf(block.Edits)}, barePolicy{})
	return compile(r), r.Finish()
}

func editsOf(parsed []parse.Edit) (edits []rule.Edit) {
	for _, p := range parsed {
		edit := rule.Edit{Place: rule.Place{Line: p.Pos.Line}, Command: p.Command, Body: editsOf(p.Body)}
		for _, argument := range p.Arguments {
			edit.Arguments = append(edit.Arguments, rule.Value{Text: argument.Value})
		}
		edits = append(edits, edit)
	}
	return edits
}

// site is a root folder that holds /file and a newer /list, saved as on Windows.
type site struct {
	t    *testing.T
	root string
}

func newSite(t *testing.T, content string) site {
	s := site{t, t.TempDir()}
	for name, file := range map[string]struct {
		content string
		age     time.Duration
	}{"file": {content, 2 * time.Hour}, "list": {"\ufeffb\r\n\r\nx", time.Hour}} {
		path := filepath.Join(s.root, name)
		require.NoError(t, os.WriteFile(path, []byte(file.content), 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-file.age)))
	}
	return s
}

func (s site) read(name string) string {
	data, err := os.ReadFile(filepath.Join(s.root, name))
	require.NoError(s.t, err)
	return string(data)
}

type effects struct {
	changes int
	wrong   string
	err     error
}

func (s site) run(edits string) (got effects) {
	compiled, problems := compileBlock(s.t, edits)
	for _, p := range problems {
		require.True(s.t, p.Warning, p.Problem)
	}
	applier := apply.Applier{FS: safefs.FS{Root: s.root}, Runner: &command.Runner{}, Now: time.Now, Dirs: statedir.Under(s.root)}
	_, err := compiled.Plan(s.t.Context(), &rule.Host{FS: applier.FS, Now: time.Now, Policy: barePolicy{}, Submit: func(step plan.Step) plan.Result {
		result := applier.Apply(s.t.Context(), step.Changes)
		got = effects{got.changes + len(step.Changes), got.wrong + step.Wrong, errors.Join(got.err, step.Err, result.Err)}
		return result
	}})
	require.NoError(s.t, err)
	return got
}

func lines(n int) string { return strings.Repeat("a\n", n) }
