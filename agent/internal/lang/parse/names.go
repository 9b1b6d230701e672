package parse

import (
	"strings"
)

// names is an ordered table of words. As constants, the tables cost nothing when the program starts.
type names string

func (n names) list() []string { return strings.Fields(string(n)) }

func (n names) has(word string) bool {
	return n.first(func(name string) bool { return name == word }) != ""
}

// find returns the table's spelling of word, whatever its letter case, or "".
func (n names) find(word string) string {
	return n.first(func(name string) bool { return strings.EqualFold(name, word) })
}

// complete returns the first name that starts with prefix, or "".
func (n names) complete(prefix string) string {
	return n.first(func(name string) bool { return strings.HasPrefix(name, prefix) })
}

func (n names) first(matches func(string) bool) string {
	for name := range strings.FieldsSeq(string(n)) {
		if matches(name) {
			return name
		}
	}
	return ""
}

const (
	listFunctions names = `
		FileExists IsDir IsLink IsPlain IsNewerThan AccessedBefore ChangedBefore ReturnsZero ReturnsZeroShell
		IPRange HostRange IsDefined Strcmp Regcmp ClassMatch IsGreaterThan IsLessThan UserExists GroupExists
		PrepModule ExecResult ExecShellResult RandomInt ReadFile ReadArray ReadTable ReadList ReadTCP A
		SelectPartitionLeader SelectPartitionNeighbours SelectPartitionNeighbors`

	alertFunctions names = `
		ShowState SysLog SetState UnsetState FriendStatus PrintFile ReturnVariables ReturnClasses`

	formatKeys names = "Record Key Comment InlineComments IgnoreCase Repeats Values Until Order"

	filterKeys names = `
		Owner Group Mode Type FromCtime FromMtime FromAtime FromSize ToCtime ToMtime ToAtime ToSize NameRegex
		ExecRegex IsSymLinkTo PID PPID PGID RSize VSize Status Command TTY Priority Threads FromTTime FromSTime
		ToTTime ToSTime DefineClasses ElseDefineClasses ExecProgram Result`

	editsWithArgument names = `
		Append Prepend InsertLine InsertFile AppendIfNoSuchLine AppendIfNoLineMatching PrependIfNoSuchLine
		PrependIfNoLineMatching AppendIfNoSuchLinesFromFile AppendToLineIfNotContains SetLine DeleteLinesStarting
		DeleteLinesStartingFileItems DeleteLinesContaining DeleteLinesContainingFileItems DeleteLinesMatching
		DeleteLinesMatchingFileItems DeleteLinesNotStarting DeleteLinesNotStartingFileItems DeleteLinesNotContaining
		DeleteLinesNotContainingFileItems DeleteLinesNotMatching DeleteLinesNotMatchingFileItems DeleteNLines
		DeleteToLineMatching DeleteLinesAfterThisMatching ReplaceAll ReplaceFirst ReplaceLineWith
		ReplaceLinesMatchingField SplitOn FixEndOfLine CommentLinesContaining CommentLinesStarting
		CommentLinesMatching HashCommentLinesContaining HashCommentLinesStarting HashCommentLinesMatching
		SlashCommentLinesContaining SlashCommentLinesStarting SlashCommentLinesMatching
		PercentCommentLinesContaining PercentCommentLinesStarting PercentCommentLinesMatching CommentToLineMatching
		HashCommentToLineMatching PercentCommentToLineMatching UnCommentToLineMatching CommentNLines UnCommentNLines
		UnCommentLinesContaining UnCommentLinesMatching SetCommentStart SetCommentEnd LocateLineMatching
		IncrementPointer ResetSearch SetSearchRegExp BeginGroupIfMatch BeginGroupIfLineMatching
		BeginGroupIfLineContaining BeginGroupIfNoMatch BeginGroupIfNoLineMatching BeginGroupIfNoLineContaining
		BeginGroupIfNoSuchLine BeginGroupIfDefined BeginGroupIfNotDefined BeginGroupIfFileExists
		BeginGroupIfFileIsNewer ForEachLineIn BreakIfLineMatches AbortAtLineMatching WarnIfLineMatching
		WarnIfLineStarting WarnIfLineContaining WarnIfNoLineMatching WarnIfNoLineStarting WarnIfNoLineContaining
		WarnIfNoSuchLine WarnIfContainsString WarnIfContainsFile SetScript RunScript RunScriptIfLineMatching
		RunScriptIfNoLineMatching AutomountDirectResources DefineClasses ElseDefineClasses DefineInGroup Backup
		Repository Recurse Filter Include Exclude Ignore EditMode EditSplit Umask UseShell Inform Syslog Audit
		IfElapsed ExpireAfter Id After At Every Jitter PartOf Validate LeaveVariables`
	editsWithOptionalArgument names = "UnsetAbort WarnIfFileMissing ExpandVariables"
	editsWithoutArgument      names = "AutoCreate EmptyEntireFilePlease GotoLastLine CatchAbort EndGroup EndLoop"
	editCommands                    = editsWithArgument + " " + editsWithOptionalArgument + " " + editsWithoutArgument
)
