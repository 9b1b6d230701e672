// Package policy loads, checks and evaluates a policy, and hands its rules to the engine.
//
// Checking and evaluating walk the policy in the same way. Checking executes nothing, so it allows
// for classes that may or may not be set, and for values that only a run can know.
package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/state/trust"
	"homeostat/internal/text/plaintext"
)

// Limits on a policy with all its imports.
const (
	maxFiles     = 1000
	maxTotalSize = 32 << 20
)

// The usual names of the files in a policy's folder.
const (
	MainName   = "cfagent.conf"
	UpdateName = "update.conf"
	ServerName = "cfservd.conf"
)

// DefaultPath is the main policy when none is named.
func DefaultPath() string {
	if inputs := os.Getenv("CFINPUTS"); inputs != "" {
		return filepath.Join(inputs, MainName)
	}
	return filepath.Join("/etc/homeostat/inputs", MainName)
}

// Find resolves what -f gave. whole is true if that was a folder, or nothing.
func Find(file string) (path string, whole bool) {
	if file == "" {
		return DefaultPath(), true
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return filepath.Join(file, MainName), true
	}
	return file, false
}

// LoadOptions says where a policy's files come from.
type LoadOptions struct {
	// Snapshot, if not nil, stands in for the disk. It is what Source.Files once returned.
	Snapshot map[string]string
	// AnyOwner makes a file that others could have written a warning, for a policy that will not be run.
	AnyOwner bool
	// Staged, unless zero, stands in for one folder of the disk.
	Staged Staged

	home *home
}

// Source is a policy's files, parsed.
type Source struct {
	options LoadOptions
	main    *file
	// files are by absolute path.
	files map[string]*file
	size  int
	// methods are the policies that this one calls, by path.
	methods map[string]*Source
	// resolved gives the names that imports had in a run, for a check of those that it cannot foresee.
	resolved map[rule.Place][]string
	// dynamicImports has those imports. A snapshot cannot hold them, so they are read from the disk.
	dynamicImports map[rule.Place]bool
	// feedClasses and ownClasses are what Check found the policy to name, and to define.
	feedClasses, ownClasses map[string]bool
	culprits                []rule.CulpritVariable
}

type file struct {
	// name is for messages, and path is absolute.
	name, path, text string
	// tree is nil if there are problems.
	tree     *parse.Policy
	problems []rule.Problem
	// untrusted says who else could have written the file.
	untrusted error
}

func (f *file) place(pos parse.Pos) rule.Place {
	return rule.Place{File: f.name, Line: pos.Line, Column: pos.Column}
}

// Load reads and parses the main file. Check and Evaluate read the imports, whose names may hold
// variables. The error is for a file that is unreadable, too large or not to be trusted. The Source
// can explain the problems, but must not be checked or evaluated if there are any.
func Load(path string, o LoadOptions) (*Source, []rule.Problem, error) {
	if o.home == nil {
		o.home = homeOf(path)
	}
	s := &Source{options: o, files: map[string]*file{}, methods: map[string]*Source{}, resolved: map[rule.Place][]string{}}
	s.dynamicImports = map[rule.Place]bool{}
	var err error
	if s.main, err = s.read(path, false); err != nil {
		return nil, nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	return s, s.main.problems, nil
}

// LoadMethod is Load, with the same options, for a policy that this one calls. Its files and anomaly
// classes then count among this one's.
func (s *Source) LoadMethod(path string) (*Source, []rule.Problem, error) {
	if method := s.methods[path]; method != nil {
		return method, method.main.problems, nil
	}
	method, problems, err := Load(path, s.options)
	if err == nil {
		s.methods[path] = method
	}
	return method, problems, err
}

// Has reports whether there is a file for LoadMethod to try.
func (s *Source) Has(path string) bool {
	if s.options.Snapshot != nil {
		_, saved := s.options.Snapshot[path]
		return saved
	}
	path, _ = s.options.onDisk(path)
	_, err := os.Lstat(path)
	return err == nil
}

// read goes to the disk if there is no snapshot or, with orDisk, for a file that the snapshot lacks.
func (s *Source) read(name string, orDisk bool) (*file, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	if f := s.files[path]; f != nil {
		return f, nil
	}
	if len(s.files) == maxFiles {
		return nil, fmt.Errorf("the policy is over the limit of %d files", maxFiles)
	}
	f := &file{name: name, path: path}
	if err := s.readText(f, orDisk); err != nil {
		return nil, err
	}
	if s.size += len(f.text); s.size > maxTotalSize {
		return nil, fmt.Errorf("the policy's files together are over the limit of %d bytes", maxTotalSize)
	}
	var diagnostics []parse.Diagnostic
	f.tree, diagnostics = parse.Tolerant(f.text, sections.All)
	for _, d := range diagnostics {
		f.problems = append(f.problems, rule.Problem{Place: f.place(d.Pos), Problem: d.Problem, Remedy: d.Remedy})
	}
	s.files[path] = f
	return f, nil
}

func (s *Source) readText(f *file, orDisk bool) error {
	var saved bool
	if f.text, saved = s.options.Snapshot[f.path]; saved {
		return nil
	}
	if s.options.Snapshot != nil && !orDisk {
		return &fs.PathError{Op: "open", Path: f.name, Err: fs.ErrNotExist}
	}
	name := f.name
	path, isStaged := s.options.onDisk(f.path)
	if isStaged {
		name = path
	}
	if err := checkPlain(name); err != nil {
		return err
	}
	if f.untrusted = trust.Check(path); f.untrusted != nil && !s.options.AnyOwner {
		return f.untrusted
	}
	text, err := plaintext.ReadFile(name, parse.MaxSize)
	if f.text = string(text); err != nil || s.options.Snapshot != nil {
		return err
	}
	return s.options.home.unchanged()
}

// checkPlain keeps the agent from waiting on a pipe or reading a device.
func checkPlain(name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return &fs.PathError{Op: "open", Path: name, Err: errors.Unwrap(err)}
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", name)
	}
	return nil
}

// find reads an import. A relative name is looked for beside the main file, and then beside the importer.
func (s *Source) find(name string, importer *file, at rule.Place) (*file, error) {
	orDisk := s.dynamicImports[at]
	if filepath.IsAbs(name) {
		return s.read(name, orDisk)
	}
	f, err := s.read(filepath.Join(filepath.Dir(s.main.name), name), orDisk)
	if errors.Is(err, fs.ErrNotExist) {
		if beside, second := s.read(filepath.Join(filepath.Dir(importer.name), name), orDisk); !errors.Is(second, fs.ErrNotExist) {
			return beside, second
		}
	}
	return f, err
}

// Path is the main file's absolute path, and its key in Files.
func (s *Source) Path() string { return s.main.path }

// Files returns the text of each file read so far, by absolute path.
func (s *Source) Files() map[string]string {
	texts := make(map[string]string, len(s.files))
	for _, method := range s.methods {
		maps.Copy(texts, method.Files())
	}
	for path, f := range s.files {
		texts[path] = f.text
	}
	return texts
}

// Explain returns a problem's line, safe for a terminal, and how many characters precede the mistake.
func (s *Source) Explain(p rule.Problem) (excerpt string, caret int) {
	path, _ := filepath.Abs(p.Place.File) // After a failure there is no such file, and so no excerpt.
	f := s.files[path]
	if f == nil { // It is a method's, and no part of this policy.
		if f = (&file{name: p.Place.File, path: path}); s.readText(f, false) != nil {
			return "", 0
		}
	}
	return parse.Excerpt(f.text, parse.Pos{Line: p.Place.Line, Column: p.Place.Column})
}

// FeedClasses returns the daemon's classes that the policy names, in lower case. Check finds them.
func (s *Source) FeedClasses() []string {
	classes := slices.Sorted(maps.Keys(s.feedClasses))
	for _, method := range s.methods {
		classes = union(classes, method.FeedClasses())
	}
	return classes
}

// Staged is a new version of a folder that is not yet in its place. Both paths are absolute.
type Staged struct{ Folder, At string }

// onDisk is where a file of the policy is to be read.
func (o LoadOptions) onDisk(path string) (actual string, isStaged bool) {
	if rest, ok := strings.CutPrefix(path, o.Staged.Folder+"/"); ok && o.Staged.At != "" {
		return filepath.Join(o.Staged.At, rest), true
	}
	return path, false
}

// home is the main file's folder, as it was before anything was read from it.
type home struct {
	path string
	was  os.FileInfo
}

func homeOf(main string) *home {
	h := &home{path: filepath.Dir(main)}
	h.path, _ = filepath.Abs(h.path)
	h.was, _ = os.Stat(h.path) // If this fails, so will reading the file.
	return h
}

// unchanged keeps a policy from being read half before and half after another run has fetched a new one.
func (h *home) unchanged() error {
	if is, err := os.Stat(h.path); h.was != nil && err == nil && !os.SameFile(h.was, is) {
		return fmt.Errorf("a new policy was put into %s while this one was being read; run again", h.path)
	}
	return nil
}
