package shell

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

// The policy and the shell both write $(x) and ${x}. This file tells a misspelt variable from the shell's own syntax.

// UndefinedIn returns a variable of a command that neither the policy nor the shell defines. The shell would put
// nothing in its place, and "rm -r $(dir)/" would mean something else.
func UndefinedIn(line rule.Value, inShell bool) string {
	if gap, undefined := line.Undefined(); undefined && !inShell {
		return gap.Name
	}
	for _, gap := range undefinedNames(line) {
		_, inherited := os.LookupEnv(gap.Name)
		shells := (inherited || assigns(line.Text, gap.Name)) && inBraces(gap.Name, line.Text)
		if !shells && !isProgram(gap.Name, line.Text) && !strings.Contains(gap.Name, "-") {
			return gap.Name
		}
	}
	return ""
}

// File is what is known of the file that a text is for.
type File struct {
	Path string
	// Content may be nil.
	Content func() string
}

// Misspelt returns a variable in text for the file that is neither defined nor plainly meant for a shell.
func (f File) Misspelt(v rule.Value) (rule.Gap, bool) {
	for _, gap := range undefinedNames(v) {
		if !f.leavesToShell(gap, v.Text) {
			return gap, true
		}
	}
	return rule.Gap{}, false
}

func (f File) leavesToShell(gap rule.Gap, text string) bool {
	braces := inBraces(gap.Name, text)
	if braces && rule.IsShellVariable(gap.Name) {
		return true
	}
	content := ""
	if f.Content != nil {
		content = f.Content()
	}
	switch {
	case !isScript(f.Path, content) && !regexp.MustCompile(`^\s*(export|alias|for|while|source|eval)\s|^\s*(if )?\[ `).MatchString(text):
		return false
	case strings.Contains(gap.Name, "-"): // As in $(ssh-agent) and ${x-default}.
		return gap.Meant == ""
	case !braces:
		return isProgram(gap.Name, text)
	}
	name, _, _ := strings.Cut(gap.Name, "[")
	// x=${x} defines nothing.
	return assigns(strings.ReplaceAll(content+"\n"+text, name+"=${"+name+"}", ""), name) || name == strings.ToUpper(name) && gap.Meant == ""
}

func isScript(path, content string) bool {
	return regexp.MustCompile(`(\.(ba)?sh|[/._](z?profile|bashrc|kshrc|zshrc|zshenv|crontab)|/cron\.d/[^/]+)$`).MatchString(path) ||
		regexp.MustCompile(`^#!.*\b(ba|da|k|z)?sh\b`).MatchString(content)
}

// undefinedNames leaves out shell code, such as $(ls /srv), ${1} or ${x:-y}, but not the variables within it.
func undefinedNames(v rule.Value) (gaps []rule.Gap) {
	for _, gap := range v.Gaps {
		if !gap.Undefined {
			continue
		}
		const name = `[A-Za-z_]\w*([.-]\w+)*(\[[^\]]*\])?`
		if regexp.MustCompile(`^` + name + `(\[.*\])*$`).MatchString(gap.Name) {
			gaps = append(gaps, gap)
			continue
		}
		for _, inner := range regexp.MustCompile(`\$[({](`+name+`)[)}]`).FindAllStringSubmatch(gap.Name, -1) {
			gaps = append(gaps, rule.Gap{Name: inner[1], Undefined: true})
		}
	}
	return gaps
}

func inBraces(name, text string) bool { return !strings.Contains(text, "$("+name+")") }

// isProgram is true for those that need no argument, and are no likely names for a variable, as dir, id and file are.
func isProgram(name, text string) bool {
	programs := []string{"hostname", "dnsdomainname", "hostid", "uname", "whoami", "logname", "pwd", "mktemp", "nproc", "uptime", "tty"}
	return slices.Contains(programs, name) && !strings.Contains(text, "${"+name+"}")
}

func assigns(script, name string) bool {
	quoted := regexp.QuoteMeta(name)
	return regexp.MustCompile(`(^|[\s;(])(` + quoted + `=|(for|read)\s+([-\w]+\s+)*` + quoted + `\b)`).MatchString(script)
}
