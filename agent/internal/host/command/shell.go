package command

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

const shell = "/bin/sh"

// script returns the line for a shell, with each value replaced by a reference to a variable of env.
// The shell never parses a value, so a slip in following its quotes could at worst split one.
func (l Line) script() (script string, env []string, err error) {
	var text strings.Builder
	var state quoting
	for piece, isData := range l.pieces() {
		if !isData {
			state.read(piece[0])
			text.WriteString(piece)
			continue
		}
		if slices.Contains(state.open, arithmetic) && !isInert(piece) {
			return "", nil, wouldBeCode(piece) // Arithmetic evaluates what a variable holds.
		}
		name := fmt.Sprintf("HOMEOSTAT_VALUE_%d", len(env)+1)
		env = append(env, name+"="+piece)
		if state.escaped {
			text.WriteByte('\n') // This uses up a backslash that would escape the reference.
		}
		state.escaped, state.last = false, 0
		switch state.inside() {
		case '"', arithmetic:
			text.WriteString("${" + name + "}")
		case '\'':
			text.WriteString(`'"${` + name + `}"'`)
		default:
			text.WriteString(`"${` + name + `}"`)
		}
	}
	return text.String(), env, nil
}

// quoting follows a shell through its quotes and substitutions.
type quoting struct {
	// open holds the bytes that began them, innermost last.
	open    []byte
	last    byte
	escaped bool
}

// arithmetic stands in quoting.open for a parenthesis of $((...)).
const arithmetic = '+'

func (q *quoting) inside() byte {
	if len(q.open) == 0 {
		return 0
	}
	return q.open[len(q.open)-1]
}

func (q *quoting) read(c byte) {
	inside, last := q.inside(), q.last
	q.last = c
	switch {
	case q.escaped:
		q.escaped, q.last = false, 0
	case c == inside && strings.IndexByte("'\"`", c) >= 0, c == ')' && (inside == '(' || inside == arithmetic):
		q.open = q.open[:len(q.open)-1]
	case inside == '\'':
	case c == '\\':
		q.escaped = true
	case c == '(' && (inside == arithmetic || inside == '(' && last == '('):
		q.open = append(q.open, arithmetic)
	case c == '`', c == '(' && last == '$', inside != '"' && strings.IndexByte(`'"(`, c) >= 0:
		q.open = append(q.open, c)
	}
}

// refuseInShellCode stops a value from reaching code that a second shell will parse, as after sh -c,
// eval or ssh, unless the value means nothing special to a shell. No quoting here could protect it there.
func refuseInShellCode(words []Line, inShell bool) error {
	// reader is the last program seen that parses code, and isCode says whether this word is that code.
	reader, isCode := "", false
	for _, word := range words {
		for _, span := range word.Data {
			if value := word.Text[span.Start:span.End]; isCode && !isInert(value) {
				return wouldBeCode(value)
			}
		}
		switch name := programName(word.Text); {
		case inShell && len(word.Data) == 0 && slices.Contains([]string{";", "|", "&&", "||"}, word.Text):
			reader, isCode = "", false
		case isCode && (reader == "eval" || reader == "ssh" || strings.HasPrefix(word.Text, "-")):
		case name == "eval" || name == "ssh":
			reader, isCode = name, true
		case slices.Contains(strings.Fields("sh bash dash ash ksh zsh csh tcsh su runuser flock"), name):
			reader, isCode = name, false
		default:
			isCode = reader != "" && isCodeFlag(word.Text)
		}
	}
	return nil
}

func wouldBeCode(value string) error {
	return fmt.Errorf("the value %.60q comes from the host, and a shell would read it as code: "+
		`pass it as an argument, as in sh -c 'echo "$1"' sh VALUE`, value)
}

// programName is the last name in a word such as "/bin/sh" or "true;sh".
func programName(word string) string { return path.Base(word[strings.LastIndexAny(word, ";|&(`")+1:]) }

func isCodeFlag(word string) bool {
	return word == "--command" || strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c")
}

func isInert(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-+.,:/@%", r)
	})
}

// refuseInInterpreterCode is refuseSecondReading for code that is given to awk, perl and their like as an argument.
func refuseInInterpreterCode(words []Line) error {
	for i, word := range words {
		name := strings.TrimRight(programName(word.Text), "0123456789.")
		for _, code := range codeAmong(name, words[i+1:]) {
			for _, span := range code.Data {
				if value := code.Text[span.Start:span.End]; !isInert(value) {
					return fmt.Errorf("the value %.60q comes from the host, and %s would read it as code: pass it as an argument after the code", value, name)
				}
			}
		}
	}
	return nil
}

// codeAmong returns those of a program's arguments that are code.
func codeAmong(program string, arguments []Line) []Line {
	var flag string
	switch program {
	case "awk", "gawk", "mawk", "nawk":
		return awkProgram(arguments)
	case "perl", "ruby":
		flag = `^-[0-9a-z]*[eE]$`
	case "python":
		flag = `^-[A-Za-z]*c$`
	case "node", "nodejs":
		flag = `^(-e|-p|-pe|--eval|--print)$`
	case "php":
		flag = `^-r$`
	default:
		return nil
	}
	var code []Line
	for i := 0; i+1 < len(arguments) && strings.HasPrefix(arguments[i].Text, "-"); i++ {
		if regexp.MustCompile(flag).MatchString(arguments[i].Text) {
			i++
			code = append(code, arguments[i])
		}
	}
	return code
}

// awkProgram is the first argument after the options, unless -f names a file of code.
func awkProgram(arguments []Line) []Line {
	for i := 0; i < len(arguments) && !strings.HasPrefix(arguments[i].Text, "-f"); i++ {
		if text := arguments[i].Text; slices.Contains([]string{"-F", "-v"}, text) {
			i++
		} else if !strings.HasPrefix(text, "-") {
			return arguments[i : i+1]
		}
	}
	return nil
}
