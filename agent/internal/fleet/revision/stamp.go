package revision

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/internal/state/statefile"
	"homeostat/internal/text/plaintext"
)

// StampName is the file that the hub adds at the top of each revision. It travels with the policy,
// and tells a host's run records which revision they are of.
const StampName = ".revision"

const (
	stampVersion  = 1
	maxStampBytes = 2 * maxAnswer
)

// Stamp names a revision, and says what its files held.
type Stamp struct {
	Version int    `json:"version"`
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// Texts has, by name, a digest of each plain file as a policy is read: without BOM or CR.
	Texts map[string]string `json:"texts"`
	// Links are the names of its symbolic links.
	Links []string `json:"links,omitempty"`
	// Tree is a digest of every name, mode, link and byte.
	Tree string `json:"tree"`
}

func newStamp(folder, commit, subject string) (Stamp, error) {
	s := Stamp{Version: stampVersion, Commit: commit, Subject: subject, Texts: map[string]string{}}
	tree, files := sha256.New(), os.DirFS(folder)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == StampName {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			target, err := fs.ReadLink(files, name)
			s.Links = append(s.Links, name)
			fmt.Fprintf(tree, "%q -> %q\n", name, target)
			return err
		}
		fmt.Fprintf(tree, "%q %o %d\n", name, info.Mode().Perm(), info.Size())
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		s.Texts[name], err = digest(plaintext.NewReader(io.TeeReader(file, tree)))
		return err
	})
	s.Tree = fmt.Sprintf("%x", tree.Sum(nil))
	return s, err
}

func digest(text io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, text)
	return fmt.Sprintf("%.16x", sum.Sum(nil)), err
}

func (s Stamp) encode() []byte {
	data, _ := json.MarshalIndent(s, "", " ") // It holds only strings and a number.
	return append(data, '\n')
}

// ReadStamp returns the stamp in a folder, if it has one that can be understood.
func ReadStamp(folder string) (Stamp, bool) {
	file, err := statefile.Open(filepath.Join(folder, StampName), os.O_RDONLY)
	if err != nil {
		return Stamp{}, false
	}
	defer file.Close()
	var s Stamp
	if json.NewDecoder(io.LimitReader(file, maxStampBytes)).Decode(&s) != nil || s.Version != stampVersion || !isID(s.Commit) {
		return Stamp{}, false
	}
	return s, true
}

// Covers reports whether a name, which is relative to the revision's top, is one of its files, or leads through one of its links.
func (s Stamp) Covers(name string) bool {
	_, listed := s.Texts[name]
	return listed || slices.ContainsFunc(s.Links, func(link string) bool { return strings.HasPrefix(name+"/", link+"/") })
}

// Has reports whether the revision has this text under this name, which is relative to its top.
func (s Stamp) Has(name, text string) bool {
	sum, _ := digest(strings.NewReader(text)) // A string can always be read.
	if want, listed := s.Texts[name]; listed {
		return sum == want
	}
	return slices.Contains(slices.Collect(maps.Values(s.Texts)), sum) // It was reached through a link.
}
