package parse

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/sections"
)

type mistake struct {
	policy string
	want   []string
}

func mistakes() []mistake {
	bad := func(policy string, want ...string) mistake { return mistake{policy, want} }
	return []mistake{
		bad("/a mode=1\nfiles: /b", `1:1 expected a section, but found "/a" | start with a heading such as control: or files:`),
		bad("bundle agent main {\n}", `1:1 expected a section, but found "bundle" | this looks like CFEngine 3; policies are in the language of cfengine 2`),
		bad("flies:\n/a mdoe=1", `1:1 unknown section "flies" | did you mean files?`, `2:4 "mdoe" is not an option of files | did you mean mode?`),
		bad("files:\nsolaris:\n/a", `2:1 unknown section "solaris" | if this is a class, end it with two colons`),
		bad("files:\na.\n my+host:: /a", `3:4 in this guard: expected an operator (. or |), but found '+' | join class names with . (and), | (or) and ! (not), as in linux.!(Hr02|Sunday)::`),
		bad("files: (a|b:: /a", `1:8 in this guard: this ( is never closed | join class names with . (and), | (or) and ! (not), as in linux.!(Hr02|Sunday)::`),
		bad("files: /a a=fixall", `1:11 "a" is short for age, which is not an option of files | write action in full`),
		bad("copy: /a dset=/b mdoe=1", `1:10 "dset" is not an option of copy | did you mean dest?`, `1:18 "mdoe" is not an option of copy | did you mean mode?`),
		bad("files: /a mode = 1 owner=\n/b group 0\n/c",
			`1:11 an option cannot have spaces around its = | write mode=value, without spaces`,
			`1:20 "owner" has no value | write owner=value, without spaces`,
			`2:4 expected a path or an option, but found "group" | write group=value, without spaces`),
		bad("files: /a x::\nmode=1\nowner=b", `2:1 this option belongs to no item | put it after a path or name, with no guard in between`),
		bad("tidy: /$(dir/x", `1:8 this variable is never closed | write $(name) or ${name}, without spaces`),
		bad("control:\na = (b) x\nc = ( d\ne = f\nfiles:",
			`2:5 this list is never closed | put a space before the ), since a word ends only at a space`,
			`3:5 this list is never closed | end it with )`),
		bad("control:\na = b\nc ( d )",
			`2:5 expected "(", but found "b" | write name = ( value ), with spaces inside the parentheses`,
			`3:3 expected "=", but found "(" | write name = ( value ), with spaces inside the parentheses`),
		bad("control:\na = ( \"b )\nc = ( \"d\" )", `2:7 this string is never closed | end it with ", and write \ before such a quote inside it`),
		bad("classes:\na = ( FileExist(/a) )\nb = ( IsDir(/a\nc = ( d )",
			`2:7 unknown function "FileExist" | did you mean FileExists?`,
			`3:12 this call is never closed | put commas between its arguments, and end it with )`),
		bad("links:\n/a /b\n/c ->\n/d -> /e",
			`2:4 expected an arrow, but found "/b" | write /link -> /target, with spaces around one of -> ->! +> +>!`,
			`3:4 expected a target after "->" | write /link -> /target, with spaces around one of -> ->! +> +>!`),
		bad("shellcommands: /bin/echo hi", `1:26 expected a command or an option, but found "hi" | put the whole command in quotes`),
		bad("processes:\n'a' restart='/b c'\nsshd signal=hup",
			`2:5 restart takes no = | write restart "command"`,
			`3:1 expected a quoted pattern, but found "sshd" | put the pattern in quotes`),
		bad("alerts: x:: ShowStat(procs)", `1:13 unknown function "ShowStat" | did you mean ShowState?`),
		bad("editfiles: { /a\nAppendIfNoSuchline 'x'\nAppend\nAutoCreate 'x'\nReplaceAll 'a'\nEndGroup }",
			`2:1 unknown edit command "AppendIfNoSuchline" | did you mean AppendIfNoSuchLine?`,
			`3:1 expected a quoted argument after "Append" | write Append "text"`,
			`4:12 AutoCreate takes no argument | remove the string`,
			`5:1 expected With after "ReplaceAll" | write ReplaceAll "pattern" With "text"`,
			`6:1 EndGroup ends no group | remove it, or add a BeginGroupIf... command before it`),
		bad("editfiles: { /a\nForEachLineIn 'f'\nBeginGroupIfMatch 'x'\nEndLoop\n{ /b }",
			`1:12 this block is never closed | end it with }`,
			`3:1 BeginGroupIfMatch has no EndGroup | add EndGroup after the last command that it governs`),
		bad("editfiles: { /a\nBeginGroupIfMach 'x'\nEndGroup }", `2:1 unknown edit command "BeginGroupIfMach" | did you mean BeginGroupIfMatch?`),
		bad("editfiles: {\nAutoCreate\nAppend 'x' }", `1:12 expected a path after "{" | write { path ... }`),
		bad("filters: { f\nOnwer: 'a'\nType 'b'\nMode:\n}",
			`2:1 unknown criterion "Onwer" | did you mean Owner?`,
			`3:1 unexpected "Type" in filters | write name: "value"`,
			`4:1 expected a value after "Mode:" | write name: "value"`),
		bad("admit: /a\n/b h", `1:8 this path has no hosts | name hosts or addresses after it`),
		bad("files: /a\u00a0mode=1", `1:10 this is a no-break space | type an ordinary space, or quote a name that really holds one`),
		bad("files: }", `1:8 unexpected "}" in files | braces belong in editfiles, filters, formats, strategies and acl`),
		bad("files:\x00", `1:7 this is not text: it holds a zero byte | name a policy file, saved as UTF-8 or UTF-16`),
	}
}

func TestEachMistakeIsReportedOnceWithItsRemedy(t *testing.T) {
	for _, mistake := range mistakes() {
		policy, diagnostics := Parse(mistake.policy, sections.All)
		assert.Nil(t, policy)
		var got []string
		for _, d := range diagnostics {
			got = append(got, fmt.Sprintf("%d:%d %s | %s", d.Pos.Line, d.Pos.Column, d.Problem, d.Remedy))
		}
		assert.Equal(t, mistake.want, got, mistake.policy)
	}
}

func TestTheCaretStaysUnderTheMistake(t *testing.T) {
	for _, before := range []string{"\t/é", "/\x1b[2J", "/" + strings.Repeat("long", 500)} {
		_, diagnostics := Parse("files:\n"+before+" wrong=1 "+before, sections.All)
		require.Len(t, diagnostics, 1)
		excerpt := diagnostics[0].Excerpt
		assert.True(t, strings.HasPrefix(string([]rune(excerpt)[diagnostics[0].Caret:]), "wrong=1"), excerpt)
		assert.Less(t, len(excerpt), 210)
		assert.NotContains(t, excerpt, "\x1b")
	}
}

func TestLimits(t *testing.T) {
	for _, nest := range [][3]string{
		{"files: /", "$(", ")"},
		{"methods: ", "A(", ")"},
		{"editfiles: { /a ", "ForEachLineIn 'f' ", "EndLoop "},
	} {
		policy := func(depth int) string {
			text := nest[0] + strings.Repeat(nest[1], depth) + strings.Repeat(nest[2], depth)
			return text + strings.Repeat("}", strings.Count(text, "{"))
		}
		_, diagnostics := Parse(policy(MaxDepth), sections.All)
		assert.Empty(t, diagnostics)
		_, diagnostics = Parse(policy(MaxDepth+1), sections.All)
		require.Len(t, diagnostics, 1)
		assert.Equal(t, "nested deeper than the limit of 32", diagnostics[0].Problem)
	}

	_, diagnostics := Parse("files:\n"+strings.Repeat("wrong\n", 500), sections.All)
	require.Len(t, diagnostics, MaxErrors+1)
	assert.Equal(t, "stopped at the limit of 100 errors", diagnostics[MaxErrors].Problem)

	_, diagnostics = Parse(strings.Repeat(" ", MaxSize+1), sections.All)
	require.Len(t, diagnostics, 1)
	assert.Equal(t, "the policy is over the limit of 4194304 bytes", diagnostics[0].Problem)
}
