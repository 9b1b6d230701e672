package function_test

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/rule"
)

type scope map[string]string

func (s scope) Setting(name string) (rule.Value, bool) {
	text, ok := s[name]
	return rule.Value{Text: text}, ok
}

func (s scope) Members(name string) ([]string, bool) {
	text, ok := s[name]
	return strings.Split(text, ":"), ok
}

func (scope) Classes() []string { return []string{"any", "debian_12", "linux"} }

// world is a host called node07.example.org, with a folder that "@" stands for in arguments.
type world struct {
	t     *testing.T
	dir   string
	host  *function.Host
	scope scope
}

func newWorld(t *testing.T) world {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o700))
	return world{t, dir, &function.Host{
		Run: new(command.Runner).Run, Rand: rand.New(rand.NewPCG(1, 2)), Name: "node07.example.org", Modules: dir,
		Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.12"), netip.MustParseAddr("2001:db8::1:2ff")},
	}, scope{"site": "oslo"}}
}

func (w world) write(name, content string) string {
	path := filepath.Join(w.dir, name)
	require.NoError(w.t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// parse reads "Name(a,b)".
func (w world) parse(call string) (function.Function, []rule.Value) {
	name, list, _ := strings.Cut(strings.TrimSuffix(call, ")"), "(")
	f, ok := function.Lookup(name)
	require.True(w.t, ok, name)
	var arguments []rule.Value
	for text := range strings.SplitSeq(list, ",") {
		arguments = append(arguments, rule.Value{Text: strings.ReplaceAll(text, "@", w.dir)})
	}
	return f, arguments
}

// try returns the result, and the warning if there is one.
func (w world) try(call string, more ...rule.Value) (function.Result, string) {
	w.t.Helper()
	f, arguments := w.parse(call)
	if strings.HasSuffix(call, "()") {
		arguments = nil
	}
	result, problems := f.Call(w.t.Context(), w.host, w.scope, rule.Place{}, append(arguments, more...))
	if len(problems) == 0 {
		return result, ""
	}
	require.True(w.t, problems[0].Warning, "%s: %v", call, problems)
	return result, problems[0].Problem
}

func (w world) call(call string, more ...rule.Value) function.Result {
	w.t.Helper()
	result, warning := w.try(call, more...)
	require.Empty(w.t, warning, call)
	return result
}

func texts(result function.Result) (all []string) {
	for _, v := range result.Values {
		all = append(all, v.Text)
	}
	for _, e := range result.Elements {
		all = append(all, e.Name+"="+e.Value.Text)
	}
	return all
}

func data(text string) rule.Value {
	return rule.Value{Text: text, Data: []command.Span{{End: len(text)}}}
}

func TestTests(t *testing.T) {
	w := newWorld(t)
	hourAgo := time.Now().Add(-time.Hour)
	require.NoError(t, os.Chtimes(w.write("old", ""), hourAgo, hourAgo))
	w.write("new", "")
	w.write("a,b", "")
	require.NoError(t, os.Symlink("new", w.dir+"/link"))
	require.NoError(t, os.Symlink("none", w.dir+"/dangling"))
	for want, calls := range map[bool]string{
		true: `FileExists(@/old) FileExists(@) FileExists(@/link) FileExists(@/a,b) IsDir(@) IsPlain(@/link) IsLink(@/dangling)
			IsNewerThan(@/new,@/old) AccessedBefore(@/old,@/new) ReturnsZero(true) ReturnsZeroShell(false||true)
			IPRange(192.0.2.0/24) IPRange(192.0.2.99/24) IPRange(192.0.2.12) IPRange(192.0.1-3.10-12) IPRange(192.0.2)
			IPRange(2001:db8::/32) IPRange(2001:db8::1:1f0-300) HostRange(node,1-7) HostRange(Node,07-10)
			IsDefined(site) Strcmp(a,a) Strcmp(,) Regcmp(a|ab,ab) Regcmp(b.*,a:bc) Regcmp(a:.*,a:bc) ClassMatch(debian_[0-9]{1,2})
			IsGreaterThan(10,9) IsGreaterThan(0.5,-1) IsGreaterThan(b,a) IsLessThan(9,1e1) IsGreaterThan(85%,9) IsLessThan(2026-01,2026-02)
			UserExists(root) UserExists(0) GroupExists(0)`,
		false: `FileExists(@/none) FileExists(@/dangling) FileExists(@/old/below) IsDir(@/old) IsPlain(@) IsLink(@/new)
			IsNewerThan(@/old,@/new) IsNewerThan(@/new,@/new) IsNewerThan(@/new,@/none) AccessedBefore(@/new,@/old)
			AccessedBefore(@/none,@/old) ChangedBefore(@/new,@/new) ChangedBefore(@/new,@/old) ReturnsZero(false)
			IPRange(192.0.3.0/24) IPRange(192.0.2.1) IPRange(192.0.2.13-20) IPRange(192.0.1-3.1-5) IPRange(19) IPRange(2001:db8::1:300-3ff)
			HostRange(node,8-10) HostRange(nod,1-9) IsDefined(other) Strcmp(a,A) Regcmp(b,abc) ClassMatch(debian)
			IsGreaterThan(9,10) IsGreaterThan(1,1.0) IsLessThan(,5) IsGreaterThan(unset,5) IsGreaterThan(5%,5)
			UserExists(no-such-user) GroupExists(no-such-group)`,
	} {
		for call := range strings.FieldsSeq(calls) {
			result, warning := w.try(call)
			assert.Equal(t, want, result.Truth, call)
			assert.Empty(t, warning, call)
		}
	}
}

func TestAnUndefinedVariableMakesATestFalse(t *testing.T) {
	w, undefined := newWorld(t), rule.Value{Text: "$(value_cpu)", Gaps: []rule.Gap{{Name: "value_cpu", Undefined: true}}}
	assert.False(t, w.call("IsGreaterThan(5)", undefined).Truth)
	assert.False(t, w.call("IsLessThan()", undefined, rule.Value{Text: "5"}).Truth)
	assert.False(t, w.call("FileExists()", undefined).Truth)
}

func TestDataIsNeverSyntax(t *testing.T) {
	w := newWorld(t)
	assert.False(t, w.call("Regcmp()", data("a.*"), data("abc")).Truth)
	assert.True(t, w.call("Regcmp()", data("a(*"), data("a(*")).Truth)

	mixed := rule.Value{Text: `echo a\,b\,c`, Data: []command.Span{{Start: 8, End: 12}}}
	assert.Equal(t, []string{`a,b\,c`}, texts(w.call("ExecResult()", mixed)))

	hostile := "x; touch " + w.dir + "/made"
	result := w.call("ExecShellResult(echo a)", data(hostile))
	assert.Equal(t, []rule.Value{data("a," + hostile)}, result.Values)
	assert.NoFileExists(t, w.dir+"/made")
}

func TestCommands(t *testing.T) {
	w := newWorld(t)
	assert.Equal(t, []string{"a b"}, texts(w.call("ExecShellResult(echo a; echo b; echo c >&2; exit 3)")))
	assert.Equal(t, []string{"a | b"}, texts(w.call("ExecResult(echo a | b)")))

	result, warning := w.try("ExecResult(@/none)")
	assert.Equal(t, []string{""}, texts(result))
	assert.Contains(t, warning, w.dir+"/none")
	result, warning = w.try("ReturnsZero(@/none)")
	assert.False(t, result.Truth)
	assert.NotEmpty(t, warning)
}

func TestAnInterruptedCallIsAnErrorAndNotFalse(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f, arguments := w.parse("ReturnsZero(sleep 5)")
	_, problems := f.Call(ctx, w.host, w.scope, rule.Place{}, arguments)
	require.Len(t, problems, 1)
	assert.False(t, problems[0].Warning)
}

func TestCheckNamesMistakesAndRunsNothing(t *testing.T) {
	w := newWorld(t)
	for call, want := range map[string]string{
		"Strcmp(a)":                       "too few arguments; write Strcmp(text,other)",
		"Strcmp(a,b,c)":                   "too many arguments",
		"FileExists(etc/passwd)":          "not an absolute path",
		"IPRange(192.0.2.300)":            "not a range of addresses",
		"IPRange(192.0.2.9-1)":            "not a range of addresses",
		"HostRange(node,7)":               "write it like 1-32",
		"ClassMatch(*a)":                  "is not a regular expression",
		"RandomInt(1,many)":               `high cannot be "many"`,
		"ReadFile(/a,0)":                  `bytes cannot be "0"`,
		"ReadList(/a,words,#,9)":          "use one of lines",
		"ReadArray(/a,textky,:,#,9)":      "did you mean textkey?",
		"ReadTable(/a,autokey,,#,9)":      "the separator is empty",
		"ReadTCP(localhost,70000,,9)":     `port cannot be "70000"`,
		"PrepModule(../../bin/sh)":        "not the name of a module",
		"ExecResult( )":                   "has no command",
		"SelectPartitionLeader(/a,#,x,2)": "use one of first, random",
	} {
		f, arguments := w.parse(call)
		problems := f.Check(rule.Place{}, arguments)
		require.Len(t, problems, 1, call)
		assert.Contains(t, problems[0].Problem+"; "+problems[0].Remedy, want)

		for i := range arguments {
			arguments[i].Pending = true
		}
		assert.Equal(t, strings.HasPrefix(call, "Strcmp"), f.Check(rule.Place{}, arguments) != nil, "%s, pending", call)
	}
	f, arguments := w.parse("ReturnsZero(touch @/made)")
	assert.Empty(t, f.Check(rule.Place{}, arguments))
	assert.NoFileExists(t, w.dir+"/made")
}

func TestRandomIntReachesBothEnds(t *testing.T) {
	w, seen := newWorld(t), map[string]bool{}
	for range 100 {
		seen[w.call("RandomInt(1,-1)").Values[0].Text] = true
	}
	assert.Equal(t, map[string]bool{"-1": true, "0": true, "1": true}, seen)
}

func TestARangeOfAddressesIsARangeOfNumbers(t *testing.T) {
	w := newWorld(t)
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.IntRange(0, 255).Draw(t, "low")
		high := rapid.IntRange(low, 255).Draw(t, "high")
		assert.Equal(t, low <= 12 && 12 <= high, w.call("IPRange(192.0.2."+strconv.Itoa(low)+"-"+strconv.Itoa(high)+")").Truth)
	})
}
