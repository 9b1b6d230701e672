// Package records carries out the records section, and keeps other rules from breaking the records
// that it protects.
package records

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/action/records/recordfile"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// maxSize bounds a file, in bytes.
const maxSize = 64 << 20

type action struct {
	path       string
	format     *recordfile.Format
	claims     []recordfile.Claim
	validators []command.Spec
	repository placing.Repository
	others     recordfile.Others
	// mode is that of a file that is created.
	mode uint32

	create, backup, warnOnly, inPlace bool
}

// Plan implements rule.Action.
func (a *action) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	entry, err := host.FS.Stat(a.path)
	if err != nil {
		return rule.ByChange, err
	}
	if entry.Exists() && entry.Type != safefs.Plain {
		return rule.ByChange, fmt.Errorf("it is a %s, and only plain files hold records", entry.Type)
	}
	before, err := contentOf(entry)
	if err != nil {
		return rule.ByChange, err
	}
	after := a.format.Apply(before, a.claims)
	if after != before && !entry.Exists() && !a.create && !a.warnOnly {
		return rule.ByChange, fmt.Errorf("%w; add create=true to make it", &fs.PathError{Op: "read", Path: a.path, Err: fs.ErrNotExist})
	}
	findings, err := a.format.Judge(recordfile.Change{
		Path: a.path, Before: before, After: after, Claims: a.claims, Others: a.others, Validated: len(a.validators) > 0,
		Files: filesAfter{a.path, entry, after},
	})
	if err != nil {
		return rule.ByChange, err
	}
	if slices.ContainsFunc(findings, func(f recordfile.Finding) bool { return f.Severity == recordfile.Harmful }) {
		after = before
	}
	if after != before {
		placing.Placer{Host: host, WarnOnly: a.warnOnly}.Change(a.path, a.write(entry, after))
	}
	a.report(host, findings)
	a.reportStrays(host, after)
	return rule.ByChange, nil
}

func (a *action) report(host *rule.Host, findings []recordfile.Finding) {
	for _, finding := range findings {
		step := plan.Step{Object: a.path}
		switch {
		case finding.Severity == recordfile.Exception:
			step.Note = finding.Text
		case a.warnOnly:
			step.Wrong = finding.Text
		default:
			step.Err = errors.New(finding.Text)
		}
		host.Submit(step)
	}
}

func (a *action) write(entry safefs.Entry, content string) plan.Write {
	write := plan.Write{File: entry, Content: plan.Bytes(content), Access: plan.AccessOf(entry), InPlace: a.inPlace, Validators: a.validators}
	if !entry.Exists() {
		write.Access = plan.Access{Mode: a.mode, UID: plan.Keep, GID: plan.Keep}
	} else if a.backup {
		write.Backup = a.repository.Backup(entry.Path)
	}
	return write
}

func (a *action) reportStrays(host *rule.Host, content string) {
	protections := a.protections()
	if len(protections) == 0 {
		return
	}
	var wrong []string
	for _, stray := range a.format.Strays(content, protections) {
		// Reports are kept, mailed and sent to a hub, so they do not quote the file.
		wrong = append(wrong, fmt.Sprintf("line %d goes against %s", stray.Line, stray.Protection))
	}
	if wrong != nil {
		host.Submit(plan.Step{Object: a.path, Wrong: strings.Join(wrong, "; ")})
	}
}

func (a *action) protections() []recordfile.Claim {
	return slices.DeleteFunc(slices.Clone(a.claims), func(c recordfile.Claim) bool { return c.Verb != recordfile.Protect })
}

// contentOf is empty for anything but a plain file.
func contentOf(entry safefs.Entry) (string, error) {
	if entry.Type != safefs.Plain {
		return "", nil
	}
	return text(entry)
}

func text(content plan.Content) (string, error) {
	reader, err := content.Open()
	if err != nil {
		return "", err
	}
	defer reader.Close()
	data, err := io.ReadAll(io.LimitReader(reader, maxSize+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxSize:
		return "", fmt.Errorf("a file of records may have %d MiB at most", maxSize>>20)
	case bytes.IndexByte(data, 0) >= 0:
		return "", errors.New("it holds NUL bytes, so it is binary or UTF-16; convert it to UTF-8")
	case bytes.IndexByte(data, '\r') >= 0 && bytes.IndexByte(data, '\n') < 0:
		return "", errors.New("its lines end in CR alone, so the system reads it as one line; convert it with mac2unix")
	}
	return string(data), nil
}

// filesAfter are the host's files as they will be once a rule has written its own. It implements recordfile.Files.
type filesAfter struct {
	// path is the rule's name for own.
	path    string
	own     safefs.Entry
	content string
}

func (f filesAfter) Glob(pattern string) ([]recordfile.File, error) {
	paths, err := selection.Glob(f.own.FS, pattern)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which records are in force: %w", err)
	}
	for _, path := range []string{f.path, f.own.Path} { // It may be about to be made.
		if selection.Match(filepath.Clean(pattern), path) && !f.own.Exists() {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	var files []recordfile.File
	for _, path := range slices.Compact(paths) {
		if strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".") {
			continue
		}
		entry, err := f.own.FS.Stat(path)
		var content []byte
		if err == nil && entry.Type == safefs.Plain && entry.Path != f.own.Path {
			content, err = entry.Read(maxSize)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("cannot tell which records are in force: %w", err)
		case entry.Path == f.own.Path:
			files = append(files, recordfile.File{Path: path, Content: f.content, Own: true})
		case entry.Exists(): // A link to /dev/null is an empty file.
			files = append(files, recordfile.File{Path: path, Content: string(content)})
		}
	}
	return files, nil
}
