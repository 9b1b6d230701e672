package revision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"homeostat/internal/text/plaintext"
)

const (
	gitTimeout = 2 * time.Minute
	// maxAnswer is in bytes, and ample for the listing of maxFiles.
	maxAnswer = 16 << 20
)

var errLongAnswer = fmt.Errorf("git's answer is over the limit of %d bytes", maxAnswer)

// repository is the path of a git repository. It is only read, with commands that run no hook or filter.
type repository string

// command names the repository outright, so that git never settles for one in a folder above. An
// empty list of protocols keeps a partial clone from fetching.
func (r repository) command(ctx context.Context, args ...string) *exec.Cmd {
	dir := filepath.Join(string(r), ".git")
	if _, err := os.Stat(dir); err != nil {
		dir = string(r)
	}
	git := exec.CommandContext(ctx, "git", append([]string{"--git-dir", dir, "--no-replace-objects", "-c", "core.fsmonitor=false"}, args...)...)
	git.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_ALLOW_PROTOCOL="}
	git.Dir, git.WaitDelay = "/", time.Second
	return git
}

// answer is what git printed.
type answer struct{ stdout, stderr plaintext.Capped }

func trimmed(c plaintext.Capped) string { return string(bytes.TrimSpace(c.Text)) }

func (r repository) run(ctx context.Context, args ...string) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	git, a := r.command(ctx, args...), &answer{plaintext.Capped{Limit: maxAnswer, Full: cancel}, plaintext.Capped{Limit: maxAnswer}}
	git.Stdout, git.Stderr = &a.stdout, &a.stderr
	err := git.Run()
	said, _, _ := strings.Cut(trimmed(a.stderr), "\n")
	switch {
	case a.stdout.Cut:
		err = errLongAnswer
	case err == nil:
		return a, nil
	case errors.Is(err, exec.ErrNotFound):
		return a, errors.New("a hub needs the program git; install it")
	case ctx.Err() != nil:
		err = ctx.Err()
	case strings.Contains(said, "not a git repository"):
		return a, fmt.Errorf("%s is not a git repository; %s must name the top of one", r, RepositorySetting)
	case said != "":
		err = fmt.Errorf("%s (%w)", plaintext.Safe(said), err)
	}
	return a, fmt.Errorf("cannot read %s: %w", r, err)
}

// resolve returns the id of the commit that a branch, a tag or anything else in git's notation names.
func (r repository) resolve(ctx context.Context, name string) (string, error) {
	if name == "" || len(name) > 1024 || strings.ContainsAny(name[:1], "-^") || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("%w %.80q: give a commit, tag or branch", ErrUnfit, name)
	}
	if _, err := r.run(ctx, "rev-parse", "--git-dir"); err != nil {
		return "", err
	}
	a, err := r.run(ctx, "-c", "core.warnAmbiguousRefs=true", "rev-parse", "--verify", name+"^{commit}")
	_, refused := errors.AsType[*exec.ExitError](err)
	switch {
	case strings.Contains(trimmed(a.stderr), "is ambiguous"):
		return "", fmt.Errorf("%w %q: it names more than one thing in %s; give more digits, or refs/tags/NAME or refs/heads/NAME", ErrUnfit, name, r)
	case refused, err == nil && !isID(trimmed(a.stdout)):
		return "", fmt.Errorf("%w %q: %s has no such commit, tag or branch; push or fetch it first", ErrUnfit, name, r)
	}
	return trimmed(a.stdout), err
}

// subject returns the first line of a commit's message, shortened if long.
func (r repository) subject(ctx context.Context, commit string) (string, error) {
	a, err := r.run(ctx, "cat-file", "commit", commit)
	_, message, _ := strings.Cut(trimmed(a.stdout), "\n\n")
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return fmt.Sprintf("%.120s", strings.ToValidUTF8(strings.TrimSpace(line), "?")), err
}
