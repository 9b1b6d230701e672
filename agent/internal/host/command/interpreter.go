package command

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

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
