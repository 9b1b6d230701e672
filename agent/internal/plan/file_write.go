package plan

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
)

// maxDiffBytes bounds each side of a diff.
const (
	maxDiffBytes   = 1 << 20
	tooLargeToDiff = "no diff: larger than 1 MiB\n"
)

// CandidateMark stands for the candidate's path in a validator. Without it, the path is the last argument.
const CandidateMark = "%s"

// Content is what a file is to hold. A safefs.Entry is one. It may be opened more than once.
type Content interface {
	Open() (io.ReadCloser, error)
}

// RemoteContent is Content that is costly to read, and that has a source on another host.
type RemoteContent interface {
	Content
	Stat() (size int64, mode uint32)
	// Keep is given all of it if that was read for a diff.
	Keep(content Bytes)
}

// Bytes is Content in memory.
type Bytes []byte

// Open implements Content.
func (b Bytes) Open() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(b)), nil }

// Write makes File a plain file with the content, atomically and synced. It replaces anything but a
// folder. A plain file hands on its extended attributes, and is left alone if it was written to meanwhile.
type Write struct {
	onFile
	File    safefs.Entry
	Content Content
	// Access is that of the result. Keep means the owners of the plain file that is replaced, if any.
	Access Access
	// Atime and Mtime are set, unless Mtime is zero.
	Atime, Mtime time.Time
	Backup       Backup
	// Xattrs, unless nil, are the extended attributes of the result, in place of those of the old file.
	Xattrs map[string][]byte
	// InPlace allows overwriting a file that cannot be replaced because it is a mount point.
	InPlace bool
	// Validators must each exit 0 on the finished candidate, or nothing is replaced. See CandidateMark.
	Validators []command.Spec
	// Restores is true if this undoes a write of the same run, which protected records do not forbid.
	Restores bool
}

// Describe implements Change.
func (c Write) Describe() string {
	text := c.effect()
	for _, validator := range c.Validators {
		text += ", subject to " + validator.String()
	}
	return text
}

func (c Write) effect() string {
	if c.Restores {
		return "put back the old content"
	}
	if !c.File.Exists() {
		return fmt.Sprintf("create file with mode %04o", c.Access.Mode)
	}
	if c.File.Type != safefs.Plain {
		return "replace the " + c.File.Type.String() + " with a file"
	}
	return "replace the content"
}

// Diff implements Differ.
func (c Write) Diff() (text string, private bool) {
	private = c.Access.Mode&0o004 == 0
	if source, ok := c.Content.(safefs.Entry); ok && source.Mode&0o004 == 0 {
		private = true
	}
	if source, ok := c.Content.(RemoteContent); ok {
		size, mode := source.Stat()
		if private = private || mode&0o004 == 0; size > maxDiffBytes {
			return tooLargeToDiff, private
		}
	}
	var before, why string
	label := "/dev/null"
	if c.File.Type == safefs.Plain {
		private = private || c.File.Mode&0o004 == 0
		label = c.File.Path
		if before, why = diffable(c.File); why != "" {
			return why, private
		}
	}
	after, why := diffable(c.Content)
	if why != "" {
		return why, private
	}
	return udiff.Unified(label, c.File.Path, before, after), private
}

func diffable(content Content) (text, whyNot string) {
	reader, err := content.Open()
	if err != nil {
		return "", fmt.Sprintf("no diff: %v\n", err)
	}
	defer reader.Close()
	data, err := io.ReadAll(io.LimitReader(reader, maxDiffBytes+1))
	if source, ok := content.(RemoteContent); ok && err == nil && len(data) <= maxDiffBytes {
		source.Keep(data)
	}
	switch {
	case err != nil:
		return "", fmt.Sprintf("no diff: %v\n", err)
	case len(data) > maxDiffBytes:
		return "", tooLargeToDiff
	case bytes.IndexByte(data, 0) >= 0:
		return "", "no diff: binary content\n"
	case !utf8.Valid(data):
		return strings.ToValidUTF8(string(data), "\uFFFD"), ""
	}
	return string(data), ""
}
