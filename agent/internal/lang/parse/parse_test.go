package parse

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/sections"
)

func sitePolicy(t testing.TB) string {
	text, err := os.ReadFile("testdata/site.cf")
	require.NoError(t, err)
	return string(text)
}

// itemsOf returns the items of a policy's one section.
func itemsOf[T Item](t *testing.T, text string) []T {
	t.Helper()
	policy, diagnostics := Parse(text, sections.All)
	require.Empty(t, diagnostics)
	require.Len(t, policy.Sections, 1)
	var items []T
	for _, item := range policy.Sections[0].Items {
		items = append(items, item.(T))
	}
	return items
}

func word(line, column int, value string) Text { return Text{Pos: Pos{line, column}, Value: value} }

func quoted(line, column int, value string) Text {
	return Text{Pos: Pos{line, column}, Value: value, Quoted: true}
}

func TestEverySectionParses(t *testing.T) {
	policy, diagnostics := Parse(sitePolicy(t), sections.All)
	require.Empty(t, diagnostics)
	counts := map[string]int{}
	for _, section := range policy.Sections {
		counts[section.Name] += len(section.Items)
	}
	assert.Equal(t, map[string]int{
		"control": 5, "classes": 1, "import": 2, "files": 2, "directories": 1, "copy": 1, "links": 2, "tidy": 1,
		"disable": 2, "editfiles": 1, "processes": 2, "shellcommands": 1, "packages": 1, "services": 1, "disks": 2,
		"alerts": 2, "methods": 1, "filters": 1, "strategies": 1, "acl": 1, "unmount": 1, "resolve": 3, "ignore": 5,
		"interfaces": 1, "broadcast": 1, "defaultroute": 1, "mountables": 1, "miscmounts": 2, "homeservers": 1,
		"binservers": 1, "mailserver": 1, "scli": 1, "admit": 3, "deny": 1,
	}, counts)
}

func TestAnItemRunsAcrossLinesAndColumnsCountCharacters(t *testing.T) {
	assert.Equal(t, []*Rule{
		{Header: Header{Pos: Pos{2, 1}}, Subject: word(2, 1, "/é#1"), Options: []Option{
			{Pos{2, 6}, "destination", quoted(2, 11, "/a b")},
			{Pos{3, 2}, "mode", word(3, 4, "644")},
		}},
		{Header: Header{Pos: Pos{3, 8}}, Subject: word(3, 8, "/next")},
	}, itemsOf[*Rule](t, "copy:# why\n/é#1 dest='/a b' # why\n\tm=644 /next"))
}

func TestAbbreviations(t *testing.T) {
	for section, pairs := range map[string]string{
		"copy":      "r=recurse m=mode o=owner g=group act=action d=destination def=define t=type i=include ig=ignore e=exclude s=size b=backup force=force se=server",
		"tidy":      "a=age p=pattern l=links rm=rmdirs",
		"processes": "sig=signal mat=matches",
	} {
		for pair := range strings.FieldsSeq(pairs) {
			short, full, _ := strings.Cut(pair, "=")
			p := parser{scanner: newScanner(short), table: sections.All, section: sections.All.Find(section)}
			assert.Equal(t, full, p.optionName(0, short, names(p.section.AllOptions())), pair)
			assert.Empty(t, p.diagnostics, pair)
		}
	}
}

func TestGuards(t *testing.T) {
	rules := itemsOf[*Rule](t, "files: /a\n(a.b) || c # why\n  & !d:: /b /c\n$(role)_host.${x$(y)}:: /d")
	assert.Nil(t, rules[0].Guard)
	assert.Equal(t, word(2, 1, "(a.b)||c&!d"), rules[1].Guard.Text)
	assert.True(t, rules[1].Guard.Expr.Holds(func(class string) bool { return class == "c" }))
	assert.False(t, rules[1].Guard.Expr.Holds(func(class string) bool { return class >= "c" }))
	assert.Same(t, rules[1].Guard, rules[2].Guard)
	assert.Nil(t, rules[3].Guard.Expr)
	assert.Equal(t, []Part{
		{Variable: []Part{{Literal: "role"}}}, {Literal: "_host."},
		{Variable: []Part{{Literal: "x"}, {Variable: []Part{{Literal: "y"}}}}, Braces: true},
	}, rules[3].Guard.Text.Parts)

	policy, _ := Parse("files: a:: /a files: /b", sections.All)
	assert.Nil(t, policy.Sections[1].Items[0].Head().Guard, "a heading resets the guard")
}

func TestStrings(t *testing.T) {
	for written, value := range map[string]string{
		`"a \"b\" # c"`: `a "b" # c`, `'\\ \. \n "'`: `\ \. \n "`, "`a\nb`": "a\nb", "'a\\\nb'": "ab", `"^a$(b"`: "^a$(b", `""`: "",
	} {
		assert.Equal(t, quoted(1, 16, value), itemsOf[*Rule](t, "shellcommands: "+written)[0].Subject, written)
	}
}

func TestListsAndCalls(t *testing.T) {
	assignment := itemsOf[*Assignment](t, "control:\nx = ( a(b) !StrCmp(\"a,b\", RandomInt(1,2))\nExecResult(/bin/sh -c 'f() ,' (x,y)) )")[0]
	assert.Equal(t, word(2, 1, "x"), assignment.Name)
	assert.Equal(t, []Value{
		{Text: word(2, 7, "a(b)")},
		{Call: &Call{Pos{2, 12}, "Strcmp", true, []Value{
			{Text: quoted(2, 20, "a,b")},
			{Call: &Call{Pos{2, 27}, "RandomInt", false, []Value{{Text: word(2, 37, "1")}, {Text: word(2, 39, "2")}}}},
		}}},
		{Call: &Call{Pos{3, 1}, "ExecResult", false, []Value{{Text: word(3, 12, "/bin/sh -c 'f() ,' (x,y)")}}}},
	}, assignment.Values)
}

func TestFormsThatCanMeanOnlyOneThing(t *testing.T) {
	for text, want := range map[string]string{"(a)": "a", "($(b)) # c": "$(b)", "( a) \n)": "a)", "(f(x))\ny = ( z )": "f(x)"} {
		assert.Equal(t, want, itemsOf[*Assignment](t, "control: x = "+text)[0].Values[0].Text.Value, text)
	}
	rule := itemsOf[*Rule](t, "directories: my-host:: /a action=fixall")[0]
	assert.True(t, rule.Guard.Expr.Holds(func(class string) bool { return class == "my_host" }))
	assert.Equal(t, "action", rule.Options[0].Name)
}

func TestArrows(t *testing.T) {
	for arrow, want := range map[string][2]bool{"->": {}, "->!": {false, true}, "+>": {true, false}, "+>!": {true, true}} {
		link := itemsOf[*Link](t, "links: /a "+arrow+" /b")[0]
		assert.Equal(t, want, [2]bool{link.Children, link.Force}, arrow)
		assert.Equal(t, "/b", link.Target.Value)
	}
}

func TestRestartStandsAmongOptions(t *testing.T) {
	assert.Equal(t, []*Process{{
		Header: Header{Pos: Pos{2, 1}}, Pattern: quoted(2, 1, "a"), Restart: new(quoted(3, 9, "/b")),
		Options: []Option{{Pos{2, 5}, "matches", word(2, 13, ">6")}, {Pos{3, 14}, "owner", word(3, 16, "c")}},
	}}, itemsOf[*Process](t, "processes:\n'a' matches=>6\nrestart '/b' o=c"))
}

func TestGroupsAndLoopsNest(t *testing.T) {
	at := func(line int) Header { return Header{Pos: Pos{line, 1}} }
	block := itemsOf[*EditBlock](t, "editfiles: {/f\nForEachLineIn '/l'\nBeginGroupIfMatch 'm'\nReplaceAll 'a' With 'b'\nEndGroup\nEndLoop\nAutoCreate}")[0]
	assert.Equal(t, word(1, 13, "/f"), block.Path)
	assert.Equal(t, []Edit{
		{at(2), "ForEachLineIn", []Text{quoted(2, 15, "/l")}, []Edit{
			{at(3), "BeginGroupIfMatch", []Text{quoted(3, 19, "m")}, []Edit{
				{at(4), "ReplaceAll", []Text{quoted(4, 12, "a"), quoted(4, 21, "b")}, nil},
			}},
		}},
		{at(7), "AutoCreate", nil, nil},
	}, block.Edits)
}

func TestDefinitions(t *testing.T) {
	for text, want := range map[string]Entry{
		"filters: { n\nowner: 'root' }":  {Header{Pos: Pos{2, 1}}, "Owner", quoted(2, 8, "root")},
		"strategies: { n\ncopy: '3' }":   {Header{Pos: Pos{2, 1}}, "copy", quoted(2, 7, "3")},
		"strategies: { n\nrare:: '10' }": {Header{Pos: Pos{2, 1}}, "rare", quoted(2, 8, "10")},
		"acl: { n\nuser:*:rwx }":         {Header{Pos: Pos{2, 1}}, "user", word(2, 6, "*:rwx")},
	} {
		assert.Equal(t, []Entry{want}, itemsOf[*Definition](t, text)[0].Entries, text)
	}
}

func TestAccessTellsPathsFromHosts(t *testing.T) {
	var got [][]string
	for _, rule := range itemsOf[*Rule](t, "admit:\n/a $(hosts)\n   $(more) 10.1.\nweb::\n$(dir) ::1 fe80::/10 2001:db8::\n$(other) h $(dir)/b *") {
		row := []string{rule.Subject.Value}
		for _, host := range rule.Operands {
			row = append(row, host.Value)
		}
		got = append(got, row)
	}
	assert.Equal(t, [][]string{{"/a", "$(hosts)", "$(more)", "10.1."}, {"$(dir)", "::1", "fe80::/10", "2001:db8::"}, {"$(other)", "h"}, {"$(dir)/b", "*"}}, got)
}

func FuzzParse(f *testing.F) {
	f.Add(sitePolicy(f))
	for _, mistake := range mistakes() {
		f.Add(mistake.policy)
	}
	f.Fuzz(func(t *testing.T, text string) {
		policy, diagnostics := Parse(text, sections.All)
		require.Equal(t, policy == nil, len(diagnostics) > 0)
		require.LessOrEqual(t, len(diagnostics), MaxErrors+1)
		lines := strings.Split(text, "\n")
		for _, d := range diagnostics {
			require.Positive(t, d.Pos.Column)
			require.LessOrEqual(t, d.Pos.Column, len(lines[d.Pos.Line-1])+1)
			require.NotEmpty(t, d.Remedy)
			require.False(t, strings.ContainsAny(d.Problem+d.Remedy+d.Excerpt, "\x1b\n"))
		}
	})
}
