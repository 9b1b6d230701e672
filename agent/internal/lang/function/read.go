package function

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

const (
	// maxBytes is the most that is read from a file or a connection.
	maxBytes = 1 << 20
	// maxMembers bounds a list or an array.
	maxMembers = 100_000
)

// byteLimit lets a policy ask for more than maxBytes, as people do who mean "all of it".
func byteLimit(r *rule.Reader, v rule.Value) int {
	if v.Text == "" || strings.EqualFold(v.Text, "inf") {
		return maxBytes
	}
	return min(r.Number(v, "bytes", maxBytes, 1, 1<<31-1), maxBytes)
}

func readFile(r *rule.Reader, arguments []rule.Value) call {
	path, limit := r.Path(arguments[0]), byteLimit(r, arguments[1])
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		text, more, err := Head(host.FS, path, limit)
		if more && limit == maxBytes {
			err = fmt.Errorf("only the first %d bytes of %s are read", limit, path)
		}
		return Result{Values: []rule.Value{data(strings.TrimRight(text, "\n"))}}, err
	}
}

// lineReader returns a file's lines, trimmed, without comments and blank lines. A line that the limit
// cuts is left out, since half a path names another file.
func lineReader(r *rule.Reader, file, comment, bytes rule.Value) func(*Host) ([]string, error) {
	path, limit := r.Path(file), byteLimit(r, bytes)
	return func(host *Host) (lines []string, err error) {
		text, more, err := Head(host.FS, path, limit)
		if more {
			text = text[:strings.LastIndexByte(text, '\n')+1]
			err = fmt.Errorf("%s has more than %d bytes, and the lines beyond are left out", path, limit)
		}
		for line := range strings.Lines(text) {
			if comment.Text != "" {
				line, _, _ = strings.Cut(line, comment.Text)
			}
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, line)
			}
		}
		if len(lines) > maxMembers {
			return nil, tooMany(path)
		}
		return lines, err
	}
}

func tooMany(path string) error {
	return fmt.Errorf("%s has more than %d entries, so none is read", path, maxMembers)
}

func allData(texts []string) (values []rule.Value) {
	for _, text := range texts {
		values = append(values, data(text))
	}
	return values
}

func readList(r *rule.Reader, arguments []rule.Value) call {
	r.OneOf(arguments[1], "the format", "lines", "lines")
	read := lineReader(r, arguments[0], arguments[2], arguments[3])
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		lines, err := read(host)
		return Result{Values: allData(lines)}, err
	}
}

// readArray is ReadTable too, which has a second index for the column.
func readArray(r *rule.Reader, arguments []rule.Value) call {
	isTable, keyed := r.Rule.Subject.Text == "ReadTable", r.OneOf(arguments[1], "the format", "", "autokey", "textkey") == "textkey"
	separator, read := arguments[2].Text, lineReader(r, arguments[0], arguments[3], arguments[4])
	if separator == "" {
		r.Fail(arguments[2], "the separator is empty", `give it in quotes, such as "," or " "`)
	}
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		var elements []Variable
		add := func(name, text string) { elements = append(elements, Variable{name, data(strings.TrimSpace(text))}) }
		lines, err := read(host)
		for n, line := range lines {
			row, cells := index(n+1), strings.Split(line, separator)
			if separator == " " {
				cells = strings.Fields(line)
			}
			if keyed {
				row, cells = index(strings.TrimSpace(cells[0])), cells[1:]
			}
			switch {
			case len(elements)+len(cells) > maxMembers:
				return Result{}, tooMany(arguments[0].Text)
			case isTable:
				for column, cell := range cells {
					add(row+index(column+1), cell)
				}
			case keyed:
				add(row, strings.Join(cells, separator))
			default:
				for _, cell := range cells {
					add(index(len(elements)+1), cell)
				}
			}
		}
		return Result{Elements: elements}, err
	}
}

// selectPartition cuts a list of hosts into groups, and gives the leader of this host's, or its other members.
func selectPartition(r *rule.Reader, arguments []rule.Value) call {
	read, wantsLeader := lineReader(r, arguments[0], arguments[1], rule.Value{}), r.Rule.Subject.Text == "SelectPartitionLeader"
	choice, size := r.OneOf(arguments[2], "the choice", "", "first", "random"), r.Number(arguments[3], "size", 2, 2, maxMembers)
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		hosts, err := read(host)
		if err != nil {
			return Result{}, err
		}
		me := slices.IndexFunc(hosts, func(name string) bool { return strings.EqualFold(name, host.Name) })
		if me < 0 {
			me = slices.IndexFunc(hosts, func(name string) bool {
				return shortName(name) == shortName(host.Name) && (!strings.Contains(name, ".") || !strings.Contains(host.Name, "."))
			})
		}
		if me < 0 {
			return Result{}, fmt.Errorf("%s is not listed in %s", host.Name, arguments[0].Text)
		}
		first := me - me%size
		group := hosts[first:min(first+size, len(hosts))]
		switch {
		case !wantsLeader:
			group = slices.Delete(group, me-first, me-first+1)
		case choice == "random":
			group = []string{group[host.draw(len(group))]}
		default:
			group = group[:1]
		}
		return Result{Values: allData(group)}, nil
	}
}
