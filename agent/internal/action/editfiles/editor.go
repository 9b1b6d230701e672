package editfiles

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

// maxLines stops loops that insert files before they fill the memory.
const maxLines = 4 << 20

// Neither is a failure: the edits made so far stand.
var (
	errAbort = errors.New("skip to CatchAbort")
	errBreak = errors.New("skip to the end of the block")
)

// operation is what one command does.
type operation func(e *editor) error

// instruction is a compiled command.
type instruction struct {
	command string
	place   rule.Place
	do      operation
}

// editor is the state of one pass of a block over one file.
type editor struct {
	document
	file *target

	// line is what SetLine or ForEachLineIn gave.
	line      string
	comment   markers
	separator string
	// barrier is AbortAtLineMatching's pattern, or nil.
	barrier matcher
	script  rule.Value

	// fresh is true if the content is taken to have been written just now.
	fresh bool
	// live is true if scripts are run. Otherwise scripted only notes that one was reached.
	live, scripted bool
	// cumulative is the last command to change the text, of those for which isCumulative is true.
	cumulative *instruction
	// locatedWithout is an empty variable in the pattern of a LocateLineMatching that found a line.
	locatedWithout string
	// aborted tells of an abort that nothing caught.
	aborted string

	warnings, classes []string
}

func newEditor(file *target, content string) *editor {
	e := &editor{file: file, comment: markers{start: "# "}, separator: ":"}
	if file.binary {
		e.lines = []line{{text: content}}
	} else {
		e.document = parseDocument(content)
	}
	return e
}

// runAll carries out the whole block.
func (e *editor) runAll() error {
	err := e.run(e.file.program)
	if errors.Is(err, errAbort) {
		e.aborted = strings.TrimSuffix(err.Error(), ": "+errAbort.Error()) + " found no line, so the block ends there"
	}
	if errors.Is(err, errAbort) || errors.Is(err, errBreak) {
		return nil
	}
	return err
}

func (e *editor) run(program []instruction) error {
	for i := 0; i < len(program); i++ {
		err := e.step(&program[i])
		if errors.Is(err, errAbort) {
			if ahead := slices.IndexFunc(program[i:], func(in instruction) bool { return in.command == "CatchAbort" }); ahead >= 0 {
				i += ahead
				continue
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) step(in *instruction) error {
	watched, before := e.fresh && isCumulative(in.command), ""
	if watched {
		before = e.String()
	}
	do := in.do
	if e.locatedWithout != "" && !encloses(in.command) {
		do = refuseChange(do, e.locatedWithout)
	}
	err := do(e)
	if watched && e.String() != before {
		e.cumulative = in
	}
	if len(e.lines) > maxLines {
		err = fmt.Errorf("the file would have more than %d lines", maxLines)
	}
	if err == nil || encloses(in.command) {
		return err
	}
	return in.failed(err)
}

func (in *instruction) failed(err error) error {
	return fmt.Errorf("%s on line %d: %w", in.command, in.place.Line, err)
}

// reach is where a search or change that starts at line start must stop.
func (e *editor) reach(start int) int {
	if e.barrier != nil {
		if i := e.find(start, len(e.lines), e.barrier); i >= 0 {
			return i
		}
	}
	return len(e.lines)
}

// rewriteAll changes every line within reach.
func (e *editor) rewriteAll(change func(string) string) { e.rewrite(0, e.reach(0), change) }

// always is an operation that cannot fail.
func always(do func(e *editor)) operation {
	return func(e *editor) error {
		do(e)
		return nil
	}
}

// atCurrent is an operation that aborts if there is no current line.
func atCurrent(do func(e *editor)) operation {
	return func(e *editor) error {
		if !e.hasCurrent() {
			return errAbort
		}
		do(e)
		return nil
	}
}
