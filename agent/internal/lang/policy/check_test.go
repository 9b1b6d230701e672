package policy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/class/classexpr"
)

type anyAction struct{ destroys bool }

func (anyAction) Plan(context.Context, *rule.Host) (rule.Branch, error) { return rule.ByChange, nil }
func (a anyAction) Destroys() bool                                      { return a.destroys }

// compileAnything takes every option, and wants a path in files and tidy.
func compileAnything(r *rule.Reader) rule.Action {
	for _, option := range r.Rule.Options {
		r.All(option.Name)
	}
	if r.Rule.Section.Name == "files" || r.Rule.Section.Name == "tidy" {
		r.WholePath(r.Rule.Subject)
	}
	return anyAction{destroys: r.Rule.Section.Name == "tidy"}
}

func TestCheck(t *testing.T) {
	const blind = "warning: this rule signals or deletes, and would fire with no feed at all"
	for text, want := range map[string]string{
		`files: Hr03:: a/b`:       `"a/b" is not an absolute path`,
		`files: /$(nothing)`:      `the path holds the undefined variable "nothing"`,
		`files: $(nothing)::  /a`: `the guard holds the undefined variable "nothing"`,
		`files: home`:             "home belongs to NFS mount management, which is not carried out",

		`classes: a = ( b, c )`:         `warning: "b," is no class, host or command, so it never holds`,
		`classes: a = ( "test -f /x" )`: `warning: "test -f /x" is no class, host or command, so it never holds`,

		// What only a run or another host can know is no mistake.
		`control: d = ( ExecResult(/bin/pwd) ) files: $(d) /$(value_users)`:                  "",
		`control: solaris:: d = ( /a ) files: $(d)`:                                          "",
		`control: d = ( "" ) solaris:: d = ( /a ) tidy: solaris:: $(d)/b`:                    "",
		`control: d = ( "" ) Hr02:: d = ( /a ) tidy: Hr02:: $(d)/b`:                          "",
		`control: actionsequence = ( module:m ) files: $(d)`:                                 "",
		`control: t = ( ReadTable(/f,textkey,",","#",100) ) files: $(t[1][1])`:               "",
		`control: actionsequence = ( methods ) methods: M(x) files: M_done:: $(M.directory)`: "",

		`import: absent`:           "cannot import: open /p/absent: file does not exist",
		`import: solaris:: absent`: "warning: cannot import: open /p/absent: file does not exist",

		`control: actionsequence = ( flies )`:            `actionsequence cannot hold "flies"`,
		`control: actionsequence = ( files.IfElapsedX )`: `"IfElapsedX" does not give a number of minutes`,
		`control: actionsequence = ( netconfig )`:        "warning: netconfig is not carried out",
		`control: ExcludeCopy = ( *.o )`:                 "the setting ExcludeCopy is not carried out, and the result would differ without it",
		`control: x = ( a b )`:                           "warning: x is given several words, and only the last counts",
		`copy: /a`:                                       "warning: copy is not in actionsequence, so it never runs",
		`interfaces: "eth0"`:                             "the section interfaces is not carried out",
		`interfaces: solaris:: "le0"`:                    "warning: the section interfaces is not carried out",
		`unmount: x:: h:/a files: /a define=x`:           "the section unmount is not carried out",
		`alerts: "always"`:                               "an alert needs a guard other than any, or it would fire on every host in every run",
		`strategies: { s a: "many" }`:                    `a weight cannot be "many"`,
		`classes: a = ( RandomInt(1,2) )`:                "RandomInt gives a value, and a class needs a test",

		`files: !cpu_high_anomalus:: /a`:               "cpu_high_anomalus is not a class",
		`files: smtp_in_high_dev2:: /a`:                "warning: smtp_in_high_dev2 is not a class, since envd observes no smtp_in",
		`files: Hr6:: /a`:                              "warning: Hr6 is not a time class",
		`files: /a define=restarted restrted:: /b`:     "warning: nothing in the policy sets the class restrted",
		`classes: server1 = ( a ) files: server2:: /a`: "",

		`tidy: !www_in_normal:: /a`:                                   blind,
		`classes: odd = ( !www_in_normal ) tidy: odd.Hr02:: /a`:       blind,
		`classes: busy = ( cpu_high_dev2 ) tidy: !busy:: /a`:          blind,
		`classes: busy = ( cpu_high_dev2 ) tidy: busy:: /a`:           "",
		`tidy: envd_fresh.!www_in_normal:: /a envd_stale:: /b x:: /c`: "",
	} {
		var got []string
		for _, p := range Check(load(t, "control: actionsequence = ( files tidy )\n"+text), testEnv()) {
			assert.NotEmpty(t, p.Remedy, text)
			if p.Warning {
				p.Problem = "warning: " + p.Problem
			}
			got = append(got, p.Problem)
		}
		assert.Equal(t, want, strings.Join(got, "\n"), text)
	}
}

func TestLimits(t *testing.T) {
	var doubling, late, imports strings.Builder
	var files []string
	for i := range 60 {
		fmt.Fprintf(&doubling, "v%d = ( $(v%d)$(v%[2]d) ) ", i+1, i)
		fmt.Fprintf(&late, "v%d = ( $(v%d)$(v%[2]d) ) ", i, i+1)
	}
	for i := range maxFiles {
		fmt.Fprintf(&imports, "f%d ", i)
		files = append(files, fmt.Sprint("f", i), "")
	}
	for text, want := range map[string]string{
		`control: v0 = ( "" ) ` + doubling.String():                                        "expand beyond the limit",
		"control: " + late.String() + "files: /$(v0)":                                      "expand beyond the limit",
		"import: " + imports.String():                                                      "limit of 1000 files",
		"control: a = ( " + strings.Repeat("x:", 101) + " ) b = ( $(a) ) files: /$(a)$(b)": "limit of 10000 combinations",
	} {
		assert.Contains(t, fmt.Sprint(Check(load(t, text, files...), testEnv())), want)
	}
}

func TestDecideAgreesWithTryingEveryCase(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`!?[a-d]([.|](!?[a-d]|!?\([a-d][.|]!?[a-d]\))){0,5}`).Draw(t, "expression")
		truths := rapid.SliceOfN(rapid.SampledFrom([]truth{no, maybe, yes}), 4, 4).Draw(t, "truths")
		expr, err := classexpr.Parse(text)
		require.NoError(t, err)
		low, high := yes, no
		for bits := range 16 {
			holds := truthOf(expr.Holds(func(class string) bool {
				i := class[0] - 'a'
				return truths[i] == yes || truths[i] == maybe && bits>>i&1 == 1
			}))
			low, high = min(low, holds), max(high, holds)
		}
		assert.Equal(t, (low+high)/2, decide(expr, func(class string) truth { return truths[class[0]-'a'] }))
	})
}

func TestTrust(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o700))
	open, policy := filepath.Join(dir, "open"), filepath.Join(dir, "policy")
	require.NoError(t, os.Mkdir(open, 0o700))
	require.NoError(t, os.WriteFile(policy, nil, 0o600))
	require.NoError(t, os.Symlink("../policy", open+"/link"))
	require.NoError(t, os.Symlink(open+"/link", dir+"/outer"))
	loads := func() error {
		_, _, err := Load(dir+"/outer", LoadOptions{})
		return err
	}
	require.NoError(t, loads())
	require.NoError(t, os.Chmod(open, 0o777))
	require.ErrorContains(t, loads(), "others can write to "+open)
	require.NoError(t, os.Chmod(open, 0o777|os.ModeSticky))
	require.NoError(t, loads())
	require.NoError(t, os.Chmod(policy, 0o620))
	require.ErrorContains(t, loads(), "others can write to "+policy)
	if os.Geteuid() == 0 {
		require.NoError(t, os.Lchown(open+"/link", 1234, 0))
		require.ErrorContains(t, loads(), "link belongs to user 1234")
	}
}

func FuzzCheck(f *testing.F) {
	site, err := os.ReadFile("../parse/testdata/site.cf")
	require.NoError(f, err)
	f.Add(string(site))
	f.Add("")
	f.Add(`control: Split = ( "$(a)" ) a = ( $(b[$(a)]):x ) $(a) = ( A(x,1) ) import: $(a) classes: $(a):: c = ( -$(a) +g )`)
	f.Fuzz(func(t *testing.T, text string) {
		src, problems, err := Load("/main", LoadOptions{Snapshot: map[string]string{"/main": text}})
		if err != nil || len(problems) > 0 {
			return
		}
		for _, p := range Check(src, testEnv()) {
			if len(src.main.tree.Sections) > 0 { // An empty policy has no line to point at.
				require.Positive(t, p.Place.Line, p.Problem)
			}
			src.Explain(p)
		}
	})
}

func BenchmarkTenThousandRules(b *testing.B) {
	var text strings.Builder
	text.WriteString("control: actionsequence = ( files ) root = ( /srv ) files: linux.!Hr02::\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "$(root)/%d mode=644 owner=root action=fixall\n", i)
	}
	for b.Loop() {
		src, _, _ := Load("/main", LoadOptions{Snapshot: map[string]string{"/main": text.String()}})
		require.Empty(b, Check(src, testEnv("linux")))
		scope, _ := Evaluate(b.Context(), src, testEnv("linux"))
		for _, item := range scope.Items(sections.All.Find("files")) {
			scope.Guard(item)
			scope.Rules(item)
		}
	}
}
