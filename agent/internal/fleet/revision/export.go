package revision

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on one revision.
const (
	maxFiles     = 10_000
	maxTreeBytes = 256 << 20
	maxLinkBytes = 4096
)

// Git's modes.
const (
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// blob is one file or link of a commit.
type blob struct {
	mode, id, name string
	size           int64
}

func unfit(commit, format string, args ...any) error {
	return fmt.Errorf("%w revision %s: %s", ErrUnfit, Short(commit), fmt.Sprintf(format, args...))
}

// list returns a commit's files, or refuses it before anything is written.
func (r repository) list(ctx context.Context, commit string) ([]blob, error) {
	a, err := r.run(ctx, "ls-tree", "-r", "-z", "--long", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	var blobs []blob
	var total int64
	for line := range strings.FieldsFuncSeq(string(a.stdout.Text), func(c rune) bool { return c == 0 }) {
		head, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(head)
		if len(fields) != 4 {
			return nil, fmt.Errorf("cannot understand git's listing of %s: %.80q", r, line)
		}
		b := blob{mode: fields[0], id: fields[2], name: name}
		b.size, err = strconv.ParseInt(fields[3], 10, 64)
		switch total += b.size; {
		case b.mode == modeSubmodule:
			return nil, unfit(commit, "%q is a submodule; commit its files instead, as git subtree does", name)
		case err != nil:
			return nil, fmt.Errorf("%s lacks the content of %q; it must be a whole clone", r, name)
		case !plainName(name):
			return nil, unfit(commit, "%q is not a plain name in UTF-8; rename it", name)
		case strings.HasPrefix(name+"/", StampName+"/"):
			return nil, unfit(commit, "the hub writes %s itself; remove it from the repository", StampName)
		case len(blobs) == maxFiles || total > maxTreeBytes:
			return nil, unfit(commit, "it is over the limit of %d files and %d MiB; share large data with admit: instead", maxFiles, maxTreeBytes>>20)
		}
		blobs = append(blobs, b)
	}
	return blobs, nil
}

func plainName(name string) bool {
	isGit := func(part string) bool { return strings.EqualFold(part, ".git") }
	return fs.ValidPath(name) && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl) &&
		!slices.ContainsFunc(strings.Split(name, "/"), isGit)
}

// export writes a commit's files into an empty folder, byte for byte: no attribute or filter applies.
func (r repository) export(ctx context.Context, commit string, root *os.Root) error {
	blobs, err := r.list(ctx, commit)
	if err != nil {
		return err
	}
	var request strings.Builder
	for _, b := range blobs {
		request.WriteString(b.id + "\n")
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	git := r.command(ctx, "cat-file", "--batch")
	git.Stdin = strings.NewReader(request.String())
	pipe, err := git.StdoutPipe()
	if err != nil {
		return err
	}
	if err := git.Start(); err != nil {
		return err
	}
	defer func() { cancel(); _ = git.Wait() }() // Each answer is checked, so its exit status adds nothing.
	answers := bufio.NewReader(pipe)
	for _, b := range blobs {
		if err := b.write(root, answers); err != nil {
			return fmt.Errorf("cannot write out %q of revision %s: %w", b.name, Short(commit), err)
		}
	}
	for _, b := range blobs {
		if _, err := root.Stat(b.name); err != nil {
			return unfit(commit, "the link %q leads to nothing inside the repository; remove it, or have a links: rule make it", b.name)
		}
	}
	return nil
}

func (b blob) write(root *os.Root, answers *bufio.Reader) error {
	if header, _ := answers.ReadString('\n'); header != fmt.Sprintf("%s blob %d\n", b.id, b.size) {
		return errors.New("git did not give its content; try git fsck")
	}
	if err := root.MkdirAll(path.Dir(b.name), 0o700); err != nil {
		return err
	}
	var err error
	switch b.mode {
	case modeLink:
		err = writeLink(root, b.name, answers, b.size)
	case modeExecutable:
		err = writeFile(root, b.name, 0o755, answers, b.size)
	default:
		err = writeFile(root, b.name, 0o644, answers, b.size)
	}
	if err == nil {
		_, err = answers.Discard(1)
	}
	return err
}

func writeLink(root *os.Root, name string, source io.Reader, size int64) error {
	if size > maxLinkBytes {
		return errors.New("the link's target is too long")
	}
	target := make([]byte, size)
	if _, err := io.ReadFull(source, target); err != nil {
		return err
	}
	return root.Symlink(string(target), name)
}

func writeFile(root *os.Root, name string, mode fs.FileMode, source io.Reader, size int64) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, source, size)
	return errors.Join(err, file.Chmod(mode), file.Close())
}
