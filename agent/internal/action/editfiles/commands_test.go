package editfiles

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each case is run twice, and the second run must have nothing to do.
func TestCommands(t *testing.T) {
	const abc, mixed = "a\nb\nc\n", "ab\nba\nb\n"
	for _, c := range []struct{ edits, before, after string }{
		{`AppendIfNoSuchLine "b" AppendIfNoSuchLine "d"`, abc, "a\nb\nc\nd\n"},
		{`PrependIfNoSuchLine "b" PrependIfNoSuchLine "."`, abc, ".\na\nb\nc\n"},
		{"AppendIfNoSuchLine \"a\nc\" AppendIfNoSuchLine \"b\nc\"", abc, "a\nb\nc\na\nc\n"},
		{`SetLine "bb" AppendIfNoLineMatching "b+" SetLine "d" PrependIfNoLineMatching "d+"`, abc, "d\na\nb\nc\n"},
		{`SetLine "y" AppendIfNoLineMatching "x"`, abc, "a\nb\nc\ny\n"},
		{`AppendIfNoSuchLinesFromFile "/list"`, abc, "a\nb\nc\n\nx\n"},
		{`ForEachLineIn "/list" AppendIfNoLineMatching "ThisLine" EndLoop`, abc, "a\nb\nc\n\nx\n"},
		{`EmptyEntireFilePlease Append "x" Prepend "w" InsertLine "y" InsertLine "z"`, abc, "w\nx\ny\nz\n"},
		{`BeginGroupIfNoSuchLine "x" LocateLineMatching "b" InsertFile "/list" InsertLine "y" EndGroup`, abc, "a\nb\nb\n\nx\ny\nc\n"},
		{`LocateLineMatching "b.*" AppendToLineIfNotContains " x"`, abc, "a\nb x\nc\n"},

		{`DeleteLinesStarting "b"`, mixed, "ab\n"},
		{`DeleteLinesContaining "a"`, mixed, "b\n"},
		{`DeleteLinesMatching "b|a"`, mixed, "ab\nba\n"},
		{`DeleteLinesMatching "b|ba"`, mixed, "ab\n"},
		{`DeleteLinesMatching "[[:space:]]*"`, "a\n\n \n", "a\n"},
		{`DeleteLinesNotStarting "b"`, mixed, "ba\nb\n"},
		{`DeleteLinesNotContaining "a"`, mixed, "ab\nba\n"},
		{`DeleteLinesNotMatching "b"`, mixed, "b\n"},
		{`DeleteLinesStartingFileItems "/list"`, mixed, "ab\n"},
		{`DeleteLinesContainingFileItems "/list"`, mixed + "c\n", "c\n"},
		{`DeleteLinesMatchingFileItems "/list"`, mixed, "ab\nba\n"},
		{`DeleteLinesNotStartingFileItems "/list"`, mixed, "ba\nb\n"},
		{`DeleteLinesNotContainingFileItems "/list"`, mixed + "c\n", mixed},
		{`DeleteLinesNotMatchingFileItems "/list"`, mixed, "b\n"},
		{`LocateLineMatching "a" DeleteNLines "2"`, abc, "c\n"},
		{`LocateLineMatching "b" DeleteNLines "9"`, abc, "a\n"},
		{`LocateLineMatching "a" DeleteToLineMatching "c"`, abc, "c\n"},
		{`DeleteToLineMatching "z"`, abc, abc},
		{`LocateLineMatching "ba" DeleteLinesAfterThisMatching ".*b.*"`, mixed, "ab\nba\n"},
		{`DeleteLinesStarting "x=" AppendIfNoSuchLine "x=2" AppendIfNoSuchLine "y"`, "x=1\n", "y\nx=2\n"},

		{`ReplaceAll "b+" With "$1&"`, "abbab\n", "a$1&a$1&\n"},
		{`ReplaceAll "^#?Port.*" With "Port 22"`, "#Port 1\nx\n", "Port 22\nx\n"},
		{`ReplaceAll "\<a\>" With "x"`, "a aa\n", "x aa\n"},
		{"ReplaceAll \"^b$\" With \"x\ny\" HashCommentLinesMatching \"y\"", abc, "a\nx\n# y\nc\n"},
		{`BeginGroupIfNoLineContaining "x" ReplaceFirst "a" With "x" EndGroup`, "aa\nba\n", "xa\nbx\n"},
		{`LocateLineMatching "b.*" ReplaceLineWith "bx"`, abc, "a\nbx\nc\n"},
		{`SetLine "u:9" ReplaceLinesMatchingField "1"`, "u:1\nuu:2\n", "u:9\nuu:2\n"},
		{`SplitOn "," SetLine "n,2" ReplaceLinesMatchingField "2"`, "u,1\nv,2\nw\n", "u,1\nn,2\nw\n"},
		{`ExpandVariables`, "at $(site)\n", "at home\n"},
		{`FixEndOfLine "dos"`, "a\nb\r\nc", "a\r\nb\r\nc\r\n"},
		{`FixEndOfLine "unix"`, "a\r\nb\n", "a\nb\n"},

		{`HashCommentLinesContaining "a"`, mixed + " #a\n", "# ab\n# ba\nb\n #a\n"},
		{`SlashCommentLinesStarting "b"`, mixed, "ab\n//ba\n//b\n"},
		{`PercentCommentLinesMatching "b"`, mixed, "ab\nba\n%b\n"},
		{`SetCommentStart "/* " SetCommentEnd " */" CommentLinesContaining "b"`, abc, "a\n/* b */\nc\n"},
		{`SetCommentStart "/* " SetCommentEnd " */" UnCommentLinesContaining "b"`, "/* a */\n/* b */\n/*b*/\n", "/* a */\nb\n/*b*/\n"},
		{`UnCommentLinesContaining "a"`, "#a\n# a\n# #a\n", "#a\na\n#a\n"},
		{`SetCommentStart "#" UnCommentLinesMatching "#a" UnCommentLinesMatching " *b"`, "#a\n  ## b\n# c\n", "a\n   b\n# c\n"},
		{`CommentNLines "2" ReplaceLineWith "x"`, abc, "# a\n# b\nx\n"},
		{`UnCommentNLines "2"`, "# a\nb\n# c\n", "a\nb\n# c\n"},
		{`CommentToLineMatching "b"`, abc, "# a\n# b\nc\n"},
		{`LocateLineMatching "b" HashCommentToLineMatching "c"`, abc, "a\n# b\n# c\n"},
		{`PercentCommentToLineMatching "a"`, abc, "%a\nb\nc\n"},
		{`UnCommentToLineMatching "# b"`, "# a\n# b\n# c\n", "a\nb\n# c\n"},

		{`GotoLastLine IncrementPointer "-1" ReplaceLineWith "x"`, abc, "a\nx\nc\n"},
		{`ResetSearch "EOF" ReplaceLineWith "z" ResetSearch "1" ReplaceLineWith "x"`, abc, "x\nb\nz\n"},
		{`LocateLineMatching "c" DeleteLinesMatching "a" PrependIfNoSuchLine "x" AppendToLineIfNotContains "!"`, abc, "x\nb\nc!\n"},
		{`LocateLineMatching "b" LocateLineMatching "a" AppendIfNoSuchLine "x"`, abc, abc},
		{`AppendIfNoSuchLine "d" IncrementPointer "9" AppendIfNoSuchLine "x"`, abc, "a\nb\nc\nd\n"},
		{`BeginGroupIfMatch "a" LocateLineMatching "z" EndGroup Append "x" CatchAbort AppendIfNoSuchLine "y"`, abc, abc + "y\n"},
		{`AbortAtLineMatching "b" DeleteLinesContaining "a" UnsetAbort DeleteLinesMatching "c"`, abc + "a\n", "b\na\n"},
		{`BreakIfLineMatches "x" Append "x"`, abc, abc + "x\n"},
		{`BeginGroupIfNoMatch "x" Prepend "x" EndGroup`, abc, "x\n" + abc},
		{`BeginGroupIfLineMatching "b" BeginGroupIfLineContaining "z" Append "y" EndGroup DeleteLinesMatching "a" EndGroup`, abc, "b\nc\n"},
		{`BeginGroupIfNoLineMatching "x+" Append "xx" EndGroup`, abc, abc + "xx\n"},
		{`BeginGroupIfDefined "any" DeleteLinesMatching "a" EndGroup BeginGroupIfNotDefined "any" Append "x" EndGroup`, abc, "b\nc\n"},
		{`BeginGroupIfNoSuchLine "x" DefineInGroup "new" EndGroup BeginGroupIfDefined "new" Append "x" EndGroup`, abc, abc + "x\n"},
		{`BeginGroupIfFileExists "/list" DeleteLinesMatching "a" EndGroup BeginGroupIfFileExists "/no" Append "x" EndGroup`, abc, "b\nc\n"},
		{`BeginGroupIfFileIsNewer "/list" Append "x" EndGroup`, abc, abc + "x\n"},
		{`EditMode "Binary" ReplaceAll "/usr/bin" With "/bin"`, "\x00/usr/bin\r\n\xff", "\x00/bin    \r\n\xff"},

		{`AppendIfNoSuchLine "a" AppendIfNoSuchLine "b"`, "\ufeffa\r\nb", "\ufeffa\r\nb"},
		{`DeleteLinesMatching "a" AppendIfNoSuchLine "c"`, "\ufeffa\r\nb", "\ufeffb\r\nc\r\n"},
		{`ReplaceAll "^b$" With "c"`, "caf\xe9\nb\r\nb", "caf\xe9\nc\r\nc"},
	} {
		t.Run(c.edits, func(t *testing.T) {
			s := newSite(t, c.before)
			require.NoError(t, s.run(c.edits).err)
			assert.Equal(t, c.after, s.read("file"))
			again := s.run(c.edits)
			require.NoError(t, again.err)
			assert.Zero(t, again.changes)
		})
	}
}

func TestFailuresLeaveTheFileAlone(t *testing.T) {
	for _, c := range []struct{ edits, content, message string }{
		{`ReplaceAll "a" With "aa"`, "a\n", "would not converge: every run would change the file, the next at line 1"},
		{`Append "x"`, "a\n", "would not converge"},
		{`HashCommentLinesContaining "x" AppendIfNoSuchLine "x=1"`, "a\n", "would not converge"},
		{`DeleteNLines "1"`, "a\nb\n", "would not converge: DeleteNLines on line 1"},
		{`ReplaceFirst "a" With "b"`, "aa\n", "would not converge: ReplaceFirst"},
		{`EmptyEntireFilePlease InsertFile "/no"`, "a\n", "InsertFile on line 1: there is no file /no"},
		{`ForEachLineIn "/no" EndLoop`, "a\n", "ForEachLineIn on line 1: there is no file /no"},
		{`DeleteLinesMatchingFileItems "/file"`, "(\n", "line 1 of its file is not a regular expression"},
		{`AppendIfNoSuchLine "b"`, "a\x00\n", "NUL bytes"},
		{`AppendIfNoSuchLine "b"`, lines(5001), "the file has 10002 bytes, and EditfileSize is 10000"},
		{`AppendIfNoSuchLine "b"`, lines(5000), "the edited file would have 10002 bytes"},
		{`EditMode "Binary" ReplaceAll "a" With "bb"`, "a", "cannot grow"},
		{`RunScript "/bin/false" AppendIfNoSuchLine "b"`, "a\n", "status 1"},
	} {
		t.Run(c.edits, func(t *testing.T) {
			s := newSite(t, c.content)
			require.ErrorContains(t, s.run(c.edits).err, c.message)
			assert.Equal(t, c.content, s.read("file"))
			assert.NoDirExists(t, s.root+"/agent/backups")
		})
	}
}

func TestWarnings(t *testing.T) {
	for edits, want := range map[string]string{
		`WarnIfLineMatching "a.*" WarnIfLineMatching "a"`:              `has a line matching "a.*"`,
		`WarnIfLineStarting "a" WarnIfLineStarting "b"`:                `has a line starting "a"`,
		`WarnIfLineContaining "b" WarnIfLineContaining "c"`:            `has a line containing "b"`,
		`WarnIfNoLineMatching "a.*" WarnIfNoLineMatching "a"`:          `has no line matching "a"`,
		`WarnIfNoLineStarting "a" WarnIfNoLineStarting "b"`:            `has no line starting "b"`,
		`WarnIfNoLineContaining "b" WarnIfNoLineContaining "c"`:        `has no line containing "c"`,
		`WarnIfNoSuchLine "ab" WarnIfNoSuchLine "a"`:                   `has no line "a"`,
		`WarnIfContainsString "b" WarnIfContainsString "c"`:            `contains "b"`,
		`WarnIfContainsFile "/file" WarnIfContainsFile "/list"`:        `contains the content of "/file"`,
		`WarnIfFileMissing EditMode "Binary" WarnIfContainsString "a"`: `contains "a"`,
	} {
		got := newSite(t, "ab\n").run(edits)
		require.NoError(t, got.err)
		assert.Equal(t, want, got.wrong, edits)
		assert.Zero(t, got.changes)
	}
}

func TestMistakesInABlock(t *testing.T) {
	for edits, want := range map[string]string{
		`DeleteLinesMatching "*.x"`:           "is not a regular expression",
		`DeleteLinesContaining ""`:            "is given an empty text",
		`ReplaceAll "" With "x"`:              "the pattern is empty",
		`ReplaceAll "a" With "aa"`:            "would not converge",
		`Backup "off" Append "x"`:             "on every run",
		`AppendIfNoLineMatching "x"`:          "has no line to write",
		`RunScriptIfLineMatching "x"`:         "has no script to run",
		`DeleteNLines "all"`:                  `DeleteNLines cannot be "all"`,
		`DeleteLinesMatchingFileItems "list"`: "not an absolute path",
		`SetCommentStart " "`:                 "no marker",
		`SetSearchRegExp "x"`:                 "has no effect",
		`Backup "twice"`:                      `Backup cannot be "twice"`,
		`Umask "9"`:                           `Umask cannot be "9"`,
		`AutomountDirectResources "-nosuid"`:  "NFS",
		`EditMode "Binary" GotoLastLine`:      "works on lines",
		`ForEachLineIn "/list" ForEachLineIn "/list" EndLoop EndLoop`: "cannot stand inside another",
	} {
		_, problems := compileBlock(t, edits)
		require.Len(t, problems, 1, edits)
		assert.Contains(t, problems[0].Problem, want)
	}
}
