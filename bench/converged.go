package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	keptLine    = "option = on"
	keptContent = "# Settings\nname = value\n" + keptLine + "\n"
)

// scenario is one policy in both languages. Each rule is a format for one path.
type scenario struct {
	name, section  string
	rule, promise  string
	files, rounds  int
	content, whole bool // Rules keep the content rather than the mode; one rule covers the whole tree.
}

// converged compares runs that find nothing to repair.
func converged(b bench) (table, error) {
	const mode, perms = "%s mode=644 action=fixplain", `"%s" perms => readable`
	result := table{
		title: "A converged run with expired locks, medians",
		rows:  [][]string{{"policy", "program", "runs", "CPU ms", "elapsed ms", "envagent's CPU against it", "peak MiB"}},
	}
	tree := scenario{section: "files", rule: mode + " recurse=inf", promise: perms + ", depth_search => below, file_select => plain", rounds: 11, whole: true}
	small, large := tree, tree
	small.name, small.files, large.name, large.files = "a tree of 10,000 files", 10_000, "a tree of 100,000 files", 100_000
	for _, s := range []scenario{
		{name: "one permission", section: "files", rule: mode, promise: perms, files: 1, rounds: 51},
		{name: "1,000 permissions", section: "files", rule: mode, promise: perms, files: 1000, rounds: 3},
		{
			name: "1,000 one-line edits", section: "editfiles", rule: `{ %s AppendIfNoSuchLine "` + keptLine + `" }`,
			promise: `"%s" edit_line => has("` + keptLine + `")`, files: 1000, rounds: 3, content: true,
		},
		small, large,
	} {
		rows, err := s.measure(b)
		if err != nil {
			return table{}, fmt.Errorf("%s: %w", s.name, err)
		}
		result.rows = append(result.rows, rows...)
	}
	return result, nil
}

func (s scenario) measure(b bench) ([][]string, error) {
	root, err := b.folder("tree")
	if err != nil {
		return nil, err
	}
	paths, err := plant(root, s.files)
	if err != nil {
		return nil, err
	}
	subjects := paths
	if s.whole {
		subjects = []string{root}
	}
	var rules, promises strings.Builder
	for _, subject := range subjects {
		fmt.Fprintf(&rules, s.rule+"\n", subject)
		fmt.Fprintf(&promises, s.promise+";\n", subject)
	}
	own, ownErr := b.envagent(s.section, rules.String())
	peer, err := b.cfAgent(promises.String(), s.content)
	if err := errors.Join(ownErr, err); err != nil {
		return nil, err
	}
	contenders := []*contender{own, peer, s.floor(subjects)}
	if err := race(s.rounds, contenders...); err != nil {
		return nil, err
	}
	var rows [][]string
	for _, c := range contenders {
		peak, err := c.peakMiB()
		if err != nil {
			return nil, err
		}
		rows = append(rows, []string{
			s.name, filepath.Base(c.command[0]), fmt.Sprint(len(c.cpu)), milliseconds(median(c.cpu)),
			milliseconds(median(c.elapsed)), against(median(own.cpu), median(c.cpu)), peak,
		})
	}
	last := paths[len(paths)-1]
	return rows, errors.Join(s.repairs(own, last), s.repairs(peer, last))
}

// floor is a plain tool that only looks for the same faults.
func (s scenario) floor(subjects []string) *contender {
	if s.content {
		return &contender{command: append([]string{"grep", "--files-without-match", "-Fx", keptLine}, subjects...)}
	}
	return &contender{command: slices.Concat([]string{"find"}, subjects, []string{"-type", "f", "!", "-perm", "644"})}
}

// repairs shows that the runs were not held back by locks: a fault made straight after them is put right.
func (s scenario) repairs(c *contender, path string) error {
	damage := func() error { return os.Chmod(path, 0o600) }
	if s.content {
		damage = func() error { return os.Truncate(path, int64(strings.Index(keptContent, keptLine))) }
	}
	if err := damage(); err != nil {
		return err
	}
	if _, err := c.run(); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil && (info.Mode() != 0o644 || info.Size() != int64(len(keptContent))) {
		err = fmt.Errorf("%s did not repair %s, so it may not have checked every rule", c.command[0], path)
	}
	return err
}

// plant makes files that need no repair, a hundred to a folder.
func plant(root string, files int) ([]string, error) {
	paths := make([]string, files)
	for i := range paths {
		paths[i] = fmt.Sprintf("%s/%03d/%02d.conf", root, i/100, i%100)
		var err error
		if i%100 == 0 {
			err = os.Mkdir(filepath.Dir(paths[i]), 0o755)
		}
		if err := errors.Join(err, os.WriteFile(paths[i], []byte(keptContent), 0o600), os.Chmod(paths[i], 0o644)); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
