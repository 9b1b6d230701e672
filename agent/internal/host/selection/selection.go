// Package selection chooses the objects that a rule is about: by wildcard, depth, name and filter.
package selection

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state/backup"
)

// MaxDepth is how far recurse=inf goes. A folder below it is an error.
const MaxDepth = 500

// Selection is a rule's choice among the objects below a folder.
type Selection struct {
	// Depth is how many levels to visit: 0 none, 1 what the folder itself holds, up to MaxDepth.
	Depth int
	// Include, unless empty, and Exclude choose objects by name. A folder that they reject is still entered.
	// A pattern with a slash is compared with the end of the path.
	Include, Exclude []string
	// Ignore names what is neither chosen nor entered. The policy's ignore section adds to it in a walk.
	Ignore []string
	// OneDevice keeps a walk out of other file systems.
	OneDevice bool
	// OnlyReads lets a walk enter the agent's own folder.
	OnlyReads bool

	filters []*filter
}

// Read takes recurse=, include=, exclude=, ignore=, filter= and xdev=.
func Read(r *rule.Reader) Selection {
	s := Selection{
		Include: Patterns(r, "include"), Exclude: Patterns(r, "exclude"), Ignore: Patterns(r, "ignore"),
		OneDevice: !r.Bool("xdev", true),
	}
	for _, patterns := range [][]string{s.Exclude, s.Ignore} {
		for i, pattern := range patterns {
			patterns[i] = path.Clean(pattern) // As in ./cache, or $(dir)/cache where dir ends in a slash.
		}
	}
	if v, ok := r.Value("recurse"); ok {
		s.Depth = Depth(r, v)
	}
	for _, name := range r.All("filter") {
		s.AddFilter(r, name)
	}
	return s
}

// Patterns returns the values of an option that may be repeated.
func Patterns(r *rule.Reader, option string) []string {
	var patterns []string
	for _, v := range r.All(option) {
		patterns = append(patterns, r.Defined(v, option+"="))
	}
	return patterns
}

// SpareExcluded is for a rule that takes files away. It keeps a walk out of the folders that exclude= names.
func (s *Selection) SpareExcluded(r *rule.Reader) {
	s.Ignore, s.Exclude = slices.Concat(s.Ignore, s.Exclude), nil
	for _, v := range r.All("exclude") {
		if s.Depth > 1 && path.Ext(v.Text) == "" && !v.Pending { // A pattern such as *.log is meant for files.
			r.Advise(v.Place, "a folder that exclude= names is spared here, with all that it holds", "write ignore= to say so")
		}
	}
}

// Depth reads a number of levels, or inf.
func Depth(r *rule.Reader, v rule.Value) int {
	if strings.EqualFold(v.Text, "inf") {
		return MaxDepth
	}
	var depth int
	if _, err := fmt.Sscanf(v.Text+"\n", "%d\n", &depth); err != nil || depth < 0 {
		r.Fail(v, fmt.Sprintf("recurse cannot be %q", v.Text), "give a number of levels, or inf")
		return 0
	}
	return min(depth, MaxDepth)
}

// AddFilter adds a block of the filters section. An object must pass them all.
func (s *Selection) AddFilter(r *rule.Reader, name rule.Value) {
	if f := compileFilter(r, name); f != nil {
		s.filters = append(s.filters, f)
	}
}

// Defines names the classes that the filters may set, for rule.Definer.
func (s Selection) Defines() []string {
	var classes []string
	for _, f := range s.filters {
		classes = slices.Concat(classes, f.Define, f.ElseDefine)
	}
	return classes
}

// Ignores is true for a path that ignore= or the ignore section names.
func (s Selection) Ignores(host *rule.Host, path string) bool {
	ignored, _ := host.Policy.Ignored() // Walk and Roots refuse to go on after an error.
	return matchesAny(s.Ignore, path) || matchesAny(ignored, path)
}

// Names is true for a path that include= and exclude= let through.
func (s Selection) Names(path string) bool {
	return (len(s.Include) == 0 || matchesAny(s.Include, path)) && !matchesAny(s.Exclude, path)
}

// Chooses applies include=, exclude= and the filters to one object. It submits the filters' effects.
func (s Selection) Chooses(host *rule.Host, e safefs.Entry) bool {
	return s.chooses(context.Background(), host, e) // A filter's command has a timeout of its own.
}

func (s Selection) chooses(ctx context.Context, host *rule.Host, e safefs.Entry) bool {
	if !s.Names(e.Path) || e.Alias != "" && matchesAny(s.Exclude, e.Alias) {
		return false
	}
	for _, f := range s.filters {
		if !f.passes(ctx, host, e) {
			return false
		}
	}
	return true
}

// Spares is true if a pattern of exclude= or ignore= names an object, by its real path or as the rule reached it.
func Spares(patterns []string, e safefs.Entry) bool {
	return matchesAny(patterns, e.Path) || e.Alias != "" && matchesAny(patterns, e.Alias)
}

// matchesAny compares each pattern with as many names, from the end of the path, as it has itself.
func matchesAny(patterns []string, path string) bool {
	for _, pattern := range patterns {
		pattern = strings.TrimSuffix(pattern, "/")
		start := len(path)
		for n := strings.Count(pattern, "/"); n >= 0 && start >= 0; n-- {
			start = strings.LastIndexByte(path[:start], '/')
		}
		if Match(pattern, path[start+1:]) {
			return true
		}
	}
	return false
}

// Subject returns the rule's path.
func Subject(r *rule.Reader) string {
	v := r.Rule.Subject
	if v.Text == "home" || strings.HasPrefix(v.Text, "home/") {
		r.Fail(v, "home stands for folders of cfengine's NFS model, which is not carried out", "name them with a wildcard, as in /home/*")
		return v.Text
	}
	return r.Path(v)
}

// isAgents is true for what a rule must not come upon by chance. The agent's folder holds its key and its backups,
// which no rule for /var is meant to open or delete. Even reading the file of locks would let go of them.
func (s Selection) isAgents(host *rule.Host, e safefs.Entry) bool {
	switch name := e.Name(); {
	case name == filepath.Base(host.Dirs.Agent) && !s.OnlyReads:
		return isAgentsFolder(host, e.ID)
	case name == backup.Folder || name == "locks":
		return isAgentsFolder(host, e.Parent.ID)
	}
	return false
}

func isAgentsFolder(host *rule.Host, id safefs.ID) bool {
	path, err := filepath.EvalSymlinks(host.Dirs.Agent)
	if err != nil {
		return false
	}
	folder, err := safefs.FS{}.Lstat(path)
	return err == nil && folder.ID == id
}

// Filtered is true if names alone do not tell which objects are chosen.
func (s Selection) Filtered() bool { return len(s.filters) > 0 }

// Skips is true for a path that ignore= names, or one of more patterns.
func (s Selection) Skips(path string, more []string) bool {
	return matchesAny(s.Ignore, path) || matchesAny(more, path)
}
