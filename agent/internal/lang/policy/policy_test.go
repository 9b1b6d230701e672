package policy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
)

// load takes the main file's text, and then the names and texts of other files in its folder.
func load(t *testing.T, text string, others ...string) *Source {
	t.Helper()
	files := map[string]string{"/p/main": text}
	for i := 0; i < len(others); i += 2 {
		files["/p/"+others[i]] = others[i+1]
	}
	src, problems, err := Load("/p/main", LoadOptions{Snapshot: files})
	require.NoError(t, err)
	require.Empty(t, problems)
	return src
}

func testEnv(classes ...string) Env {
	return Env{
		Now: time.Date(2026, 3, 7, 9, 5, 0, 0, time.UTC), Classes: classes, Compile: compileAnything,
		Variables: map[string]string{"value_cpu": "42", "value_odd": "a:$(n) `b`"}, Observables: []string{"cpu", "www_in"},
		Functions: &function.Host{Run: new(command.Runner).Run},
	}
}

func evaluate(t *testing.T, src *Source, env Env) *Scope {
	t.Helper()
	problems := Check(src, env)
	require.False(t, HasErrors(problems), "%v", problems)
	scope, problems := Evaluate(t.Context(), src, env)
	require.Empty(t, problems)
	return scope
}

// rulesOf expands the items whose guards hold.
func rulesOf(t *testing.T, s *Scope, section string) []rule.Rule {
	t.Helper()
	var all []rule.Rule
	for _, item := range s.Items(sections.All.Find(section)) {
		if s.Guard(item).Holds {
			rules, problems := s.Rules(item)
			require.Empty(t, problems)
			all = append(all, rules...)
		}
	}
	return all
}

// show gives rules on one line, with «» around data.
func show(rules []rule.Rule) string {
	var lines []string
	for _, r := range rules {
		line := marked(r.Subject)
		for _, v := range r.Arguments {
			line += " " + marked(v)
		}
		if r.Target.Text != "" {
			line += " -> " + marked(r.Target)
		}
		for _, option := range r.Options {
			line += " " + option.Name + "=" + marked(option.Value)
		}
		for _, edit := range r.Edits {
			line += " " + edit.Command + "(" + marked(edit.Arguments[0]) + ")"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func marked(v rule.Value) string {
	text, taken := "", 0
	for _, span := range v.Data {
		text += v.Text[taken:span.Start] + "«" + v.Text[span.Start:span.End] + "»"
		taken = span.End
	}
	return text + v.Text[taken:]
}

func TestExpansion(t *testing.T) {
	t.Setenv("FROM_SHELL", "x:y")
	const control = `control: l = ( a:b ) m = ( 1:2 ) port[a] = ( 80 ) port[b] = ( 25 ) url = ( http://h/x ) kept = ( a\:b:c )
		gaps = ( :a::b: ) early = ( $(late)/x ) late = ( /l ) loop = ( $(loop)! ) said = ( ExecResult(/bin/echo p:q) )
`
	for _, c := range [][3]string{
		{"files", `/$(l)/${m}`, "/a/1; /a/2; /b/1; /b/2"},
		{"files", `/$(l)/$(port[$(l)]) owner=$(m)`, "/a/80 owner=1:2; /b/25 owner=1:2"},
		{"files", `/a:/b /c:d /e\:/f /g$(colon)/h`, "/a; /b; /c:d; /e:/f; /g:/h"},
		{"files", `/$(kept) /$(gaps) $(early)`, "/a:b; /c; /a; /b; /l/x"},
		{"files", `/x exclude=*.$(l)`, "/x exclude=*.a exclude=*.b"},
		{"copy", `/m/$(l) dest=/etc/$(l)`, "/m/a destination=/etc/a; /m/b destination=/etc/b"},
		{"copy", `/m server=$(l)`, "/m server=a server=b"},
		{"copy", `/m dest=/d/${l} server=$(l)`, "/m destination=/d/a server=a; /m destination=/d/b server=b"},
		{"links", `/$(l) -> /t/$(l) /one -> $(m) /all +> /$(m)`, "/a -> /t/a; /b -> /t/b; /one -> 1:2; /all -> /1; /all -> /2"},
		{"shellcommands", `"/bin/x $(l) /a:/b $(url)"`, "/bin/x a /a:/b http://h/x; /bin/x b /a:/b http://h/x"},
		{"shellcommands", `"/bin/x $(value_odd) $(said) $(FROM_SHELL)"`, "/bin/x «a:$(n) `b`» «p:q» «x:y»"},
		{"shellcommands", `"/bin/x ${no} $(basename $(said)) $(loop)"`, "/bin/x ${no} $(basename «p:q») $(loop)!"},
		{"processes", `"$(l)"`, "a:b"},
		{"alerts", `set:: "$(l) $(Value_CPU) $(year)-$(day) $(hr)$(spc)$(dollar)(l)"`, "a:b «42» «2026»-«7» «09» $(l)"},
		{"methods", `M($(l),"$(said)")`, "M a «p:q»; M b «p:q»"},
		{"editfiles", `{ /f AppendIfNoSuchLine "$(l)" EditSplit ":" AppendIfNoSuchLine "x: $(l)" Append "$(l)" EditSplit "," AppendIfNoSuchLine "$(l)" }`,
			"/f AppendIfNoSuchLine(a:b) AppendIfNoSuchLine(x: a) AppendIfNoSuchLine(x: b) Append(a:b) AppendIfNoSuchLine(a:b)"},
		{"editfiles", `{ /f Append "1" } { /g Append "2" } unset:: { /f Append "3" } set:: { /f Append "4" unset:: Append "5" }`,
			"/f Append(1) Append(4); /g Append(2)"},
	} {
		scope := evaluate(t, load(t, control+c[0]+": "+c[1]), testEnv("set"))
		assert.Equal(t, c[2], show(rulesOf(t, scope, c[0])), c[1])
	}
}

func TestGapsSurviveOtherVariables(t *testing.T) {
	scope := evaluate(t, load(t, `control: e = ( "" ) none = ( : ) d = ( /a/$(e):/b ) shellcommands: "$(d)" "/$(none)" "/$(u)"`), testEnv())
	var gaps [][]rule.Gap
	for _, r := range rulesOf(t, scope, "shellcommands") {
		gaps = append(gaps, r.Subject.Gaps)
	}
	assert.Equal(t, [][]rule.Gap{{{Name: "e", LastName: true}}, nil, {{Name: "none", LastName: true}}, {{Name: "u", Undefined: true}}}, gaps)
}

func TestImportsComeAfterTheirImporterAndOnce(t *testing.T) {
	src := load(t, `import: a b unset:: absent control: v = ( main ) files: /$(v)`,
		"a", `import: sub/c b main control: v = ( a ) files: /$(v)`,
		"b", `control: Split = ( , ) v = ( b,B ) files: /$(v)`,
		"sub/c", `import: d files: /c`,
		"sub/d", `files: /d`)
	assert.Equal(t, "/main; /a; /b; /B; /c; /d", show(rulesOf(t, evaluate(t, src, testEnv()), "files")))
	assert.Len(t, src.Files(), 5)
}

func TestAnImportThatOnlyARunCanNameIsChecked(t *testing.T) {
	src := load(t, `control: f = ( ExecResult(/bin/echo late) ) import: $(f)`, "late", `files: relative/path`)
	require.Empty(t, Check(src, testEnv()))
	_, problems := Evaluate(t.Context(), src, testEnv())
	require.Len(t, problems, 1)
	assert.Equal(t, "/p/late:1:8", problems[0].Place.String())
}

func TestClasses(t *testing.T) {
	env := testEnv("linux", "www_1_example_org", "cpu_high_dev2")
	env.Defined, env.Negated = []string{"given"}, []string{"banned"}
	scope := evaluate(t, load(t, `control: AddClasses = ( added banned ) hosts = ( x:linux ) role = ( linux )
		classes:
		byName = ( other www-1.example.org ) byList = ( $(hosts) ) byExpression = ( linux.!(a|b) ) byFeed = ( CPU_high_dev2 )
		byCommand = ( "/bin/test 1 = 1" ) byTest = ( !IsDir(/dev/null) ) banned = ( any )
		notExcluded = ( linux -given ) notFailing = ( "/bin/false" ) notYet = ( last ) last = ( any )
		solaris:: notGuarded = ( any )
		$(role):: byVariable = ( any )`), env)
	assert.Equal(t, strings.Fields(`added any byCommand byExpression byFeed byList byName byTest byVariable cpu_high_dev2 given
		last linux www_1_example_org`), scope.Classes())
}

func TestGuardsKnowTheAnomaliesBehindThem(t *testing.T) {
	src := load(t, `control: AddInstallable = ( cpu_high_dev2 )
		classes: busy = ( CPU_high_dev2 ) mode_normal = ( any ) www_in_high_dev1:: flood = ( any )
		files: !busy.mode_normal:: /a flood:: /b define=next next:: /c import: any_anomalous:: more`, "more", "files: /d")
	scope := evaluate(t, src, testEnv("any_anomalous"))
	scope.Define("next", "www_in_high_dev1")
	var got []string
	for _, item := range scope.Items(sections.All.Find("files")) {
		g := scope.Guard(item)
		got = append(got, fmt.Sprint(g.Holds, g.FeedClasses))
	}
	assert.Equal(t, []string{"true [cpu_high_dev2]", "false [www_in_high_dev1]", "true [www_in_high_dev1]", "true [any_anomalous]"}, got)
	assert.Equal(t, []string{"any_anomalous", "cpu_high_dev2", "www_in_high_dev1"}, src.FeedClasses())
}

func TestSequence(t *testing.T) {
	scope := evaluate(t, load(t, `control: actionsequence = ( copy.a.IfElapsed30.b alerts ) unset:: actionsequence = ( tidy )
		any:: ActionSequence = ( required "module:m -v" )`), testEnv())
	steps := scope.Sequence()
	require.Len(t, steps, 3)
	assert.Equal(t, Step{Place: steps[0].Place, Section: sections.All.Find("copy"), Classes: []string{"a", "b"}, IfElapsed: new(30)}, steps[0])
	assert.Equal(t, "disks", steps[1].Section.Name)
	assert.Equal(t, "module:m -v", steps[2].Module+" "+steps[2].Args.Text)
}

func TestAStrategySetsOneClassByWeight(t *testing.T) {
	src := load(t, `strategies: { s a: "1" b: "3" never: "0" } unset:: { s c: "99" } strategies: { s d:: "6" } classes: follows = ( a )`)
	env := testEnv()
	env.Rand = rand.New(rand.NewPCG(1, 2))
	counts := map[string]int{}
	for range 2000 {
		scope, _ := Evaluate(t.Context(), src, env)
		counts[strings.Join(scope.Classes(), " ")]++
	}
	assert.Len(t, counts, 3)
	assert.InDeltaMapValues(t, map[string]int{"a any follows": 200, "any b": 600, "any d": 1200}, counts, 60)
}

func TestMethodParametersStayData(t *testing.T) {
	src := load(t, `control: MethodParameters = ( p q ) shellcommands: "/bin/x $(p) $(q)"`)
	env := testEnv()
	env.Parameters = []rule.Value{{Text: "a:b"}, {Text: "-$(p)", Data: []command.Span{{Start: 1, End: 5}}}}
	assert.Equal(t, "/bin/x a:b -«$(p)»", show(rulesOf(t, evaluate(t, src, env), "shellcommands")))
	env.Parameters = env.Parameters[:1]
	assert.True(t, HasErrors(Check(src, env)))
}

func TestAMethodBelongsToItsCaller(t *testing.T) {
	src := load(t, "", "method", "files: cpu_high_dev2:: /a")
	method, _, err := src.LoadMethod("/p/method")
	require.NoError(t, err)
	Check(method, testEnv())
	assert.Contains(t, src.Files(), "/p/method")
	assert.Equal(t, []string{"cpu_high_dev2"}, src.FeedClasses())
}

func TestAValueThatGrowsTooLargeOnlyInARun(t *testing.T) {
	src := load(t, "control: v = ( ExecShellResult(printf %0900d 0) ) "+strings.Repeat("v = ( $(v)$(v) ) ", 13)+
		"actionsequence = ( $(v) ) AddClasses = ( $(v) ) $(v) = ( x ) classes: $(v) = ( any ) import: $(v)")
	require.False(t, HasErrors(Check(src, testEnv())))
	_, problems := Evaluate(t.Context(), src, testEnv())
	assert.Contains(t, fmt.Sprint(problems), "expand beyond the limit")
}

func TestAbortClasses(t *testing.T) {
	src := load(t, `control: AbortClasses = ( stop ) files: /a`)
	scope := evaluate(t, src, testEnv())
	scope.Define("stop")
	assert.ErrorContains(t, scope.Guard(scope.Items(sections.All.Find("files"))[0]).Err, "stop of AbortClasses")
	_, problems := Evaluate(t.Context(), src, testEnv("stop"))
	assert.True(t, HasErrors(problems))
}
