package recordfile

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Change is what a rule does to one file. Before and After are the same if its claims hold already.
type Change struct {
	Path, Before, After string
	Claims              []Claim
	Others              Others
	// Validated is true if a command will judge the new content.
	Validated bool
	Files     Files
}

// Files are the host's, as they will be after a Change.
type Files interface {
	// Glob returns the files that fit an absolute pattern, sorted by path as glob(3) sorts them.
	Glob(pattern string) ([]File, error)
}

// File is one that a program reads.
type File struct {
	Path, Content string
	// Own is true for the file of the Change, under any of its names.
	Own bool
}

// Finding is something that the program would not take as the rule means it. It quotes no file, since reports travel.
type Finding struct {
	Severity Severity
	Text     string
}

// Severity says what follows from a Finding.
type Severity int

// The severities.
const (
	// Exception is a case that the file itself sets apart, and is only worth a note.
	Exception Severity = iota
	// NotInForce fails the rule. Its other records are still written.
	NotInForce
	// Harmful fails the rule, and nothing is written.
	Harmful
)

// Judge tells whether the claims will be in force for the program that reads the file.
func (f *Format) Judge(c Change) ([]Finding, error) {
	if f.judge == nil || !slices.ContainsFunc(c.Claims, func(claim Claim) bool { return claim.Verb != Protect }) {
		return nil, nil
	}
	return f.judge(c)
}

// entry is a record, and where it stands.
type entry struct {
	record
	path string
	// line counts from 1.
	line int
	own  bool
}

func (e entry) String() string { return fmt.Sprintf("%s:%d", e.path, e.line) }

// entries yields all the records of a file, including those after Until.
func (f *Format) entries(file File) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		number := 0
		for text := range strings.Lines(strings.TrimPrefix(file.Content, byteOrderMark)) {
			number++
			if r, ok := f.read(strings.TrimRight(text, "\r\n")); ok && !yield(entry{r, file.Path, number, file.Own}) {
				return
			}
		}
	}
}

func (c Change) file() File { return File{c.Path, c.After, true} }

func notInForce(c Claim, format string, args ...any) Finding {
	return Finding{NotInForce, fmt.Sprintf("%s is not in force: ", c) + fmt.Sprintf(format, args...)}
}

// unread is for a file that the program passes over, so that no assertion in it counts.
func (c Change) unread(format string, args ...any) []Finding {
	for _, claim := range c.Claims {
		if claim.Verb == Assert {
			return []Finding{notInForce(claim, format, args...)}
		}
	}
	return nil
}
