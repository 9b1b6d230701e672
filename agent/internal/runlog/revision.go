package runlog

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/lang/policy"
	"homeostat/internal/text/plaintext"
)

const gitPatience = 2 * time.Second

// Revision says which policy ran.
type Revision struct {
	// Hash covers the names and texts of the policy's files. It does not depend on the folder they lie in.
	Hash string `json:"hash"`
	// Commit is the git commit that a hub served, or else the one that was checked out, if that has the main file.
	Commit string `json:"commit,omitempty"`
	// Modified is true if a file of the policy was not as in Commit.
	Modified bool `json:"modified,omitempty"`
}

// String is the revision in short, or empty if the policy could not be read.
func (r Revision) String() string {
	switch {
	case r.Hash == "":
		return ""
	case r.Commit == "":
		return fmt.Sprintf("content %.8s", r.Hash)
	case r.Modified:
		return fmt.Sprintf("commit %.8s modified to %.8s", r.Commit, r.Hash)
	}
	return fmt.Sprintf("commit %.8s", r.Commit)
}

// revisionOf identifies a policy by the texts that were run, which are given by absolute path.
func revisionOf(main string, files map[string]string, served revision.Stamp) Revision {
	byName, hash := digestOf(main, files)
	r := Revision{Hash: hash}
	if served.Commit == "" {
		r.Commit, r.Modified = commitOf(main, files)
		return r
	}
	r.Commit = served.Commit
	for name, content := range byName {
		// A host's own imports, in the folder or outside it, are left to the hash.
		if name == filepath.Base(main) || served.Covers(name) {
			r.Modified = r.Modified || !served.Has(name, content)
		}
	}
	return r
}

// Edition changes whenever a policy's Revision would, but for the commit of a checkout, which takes git to find.
func Edition(src *policy.Source) string {
	served, _ := revision.ReadStamp(filepath.Dir(src.Path())) // Without one, the texts say all.
	_, hash := digestOf(src.Path(), src.Files())
	return hash + served.Commit
}

// digestOf names the files from the main one's folder, and hashes their names and texts.
func digestOf(main string, files map[string]string) (byName map[string]string, hash string) {
	byName = map[string]string{}
	for path, content := range files {
		if safefs.Within(path, filepath.Dir(main)) {
			path, _ = filepath.Rel(filepath.Dir(main), path) // Both are absolute.
		}
		byName[path] = content
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		fmt.Fprintf(sum, "%q %d\n%s", name, len(byName[name]), byName[name])
	}
	return byName, fmt.Sprintf("%.16x", sum.Sum(nil))
}

// commitOf compares the texts with those of HEAD. Files outside the checkout are left to the hash.
func commitOf(main string, files map[string]string) (commit string, modified bool) {
	top := checkoutOf(safefs.Resolved(main))
	if top == "" {
		return "", false
	}
	request := "HEAD\n"
	var paths []string
	for path := range files {
		if name, inside := strings.CutPrefix(safefs.Resolved(path), strings.TrimSuffix(top, "/")+"/"); inside && !strings.Contains(name, "\n") {
			request, paths = request+"HEAD:"+name+"\n", append(paths, path)
		}
	}
	answers := catFiles(top, request)
	commit, _ = nextObject(answers)
	for _, path := range paths {
		id, content := nextObject(answers)
		if id == "" && path == main {
			return "", false
		}
		modified = modified || id == "" || content != files[path]
	}
	return commit, modified
}

func checkoutOf(path string) string {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// catFiles has no answers if git is missing, slow, or distrusts the checkout. This one command runs
// no hook or filter, and an empty list of protocols keeps a partial clone from fetching.
func catFiles(top, request string) *bufio.Reader {
	ctx, cancel := context.WithTimeout(context.Background(), gitPatience)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "cat-file", "--batch")
	git.Dir, git.Stdin, git.WaitDelay = top, strings.NewReader(request), gitPatience
	git.Env = []string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH"), "GIT_ALLOW_PROTOCOL="}
	output, err := git.Output()
	if err != nil {
		output = nil
	}
	return bufio.NewReader(bytes.NewReader(output))
}

// nextObject reads one answer, and decodes its text as a policy's is. id is empty for a missing object.
func nextObject(answers *bufio.Reader) (id, content string) {
	header, _ := answers.ReadString('\n')
	var kind string
	var size int64
	if _, err := fmt.Sscanf(header, "%s %s %d\n", &id, &kind, &size); err != nil {
		return "", ""
	}
	body := io.LimitReader(answers, size)
	decoded, _ := io.ReadAll(plaintext.NewReader(body)) // A text that is cut short differs, as it should.
	_, _ = io.Copy(io.Discard, body)
	_, _ = answers.Discard(1)
	return id, string(decoded)
}
