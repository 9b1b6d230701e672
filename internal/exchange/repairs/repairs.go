// Package repairs is the summary of recent repairs that envagent leaves in the run folder, so that
// envd can say what was changed shortly before an incident.
package repairs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/internal/state/statefile"
)

const (
	// Shortly is how long before an incident a repair counts as its evidence.
	Shortly = time.Hour
	// MaxShown is how many repairs an incident lists.
	MaxShown = 10

	maxKept  = 200
	maxBytes = 1 << 20
	// maxText bounds each text, so that MaxShown repairs fit in an incident's file even if every byte is escaped.
	maxText = 100
)

// Repair is what one rule changed in one run. It holds no file's content and no command's arguments.
type Repair struct {
	// Time is when the rule began its first change, and Run when its run started.
	Time time.Time `json:"time"`
	Run  time.Time `json:"run"`
	// What is the first change, and More counts the other objects that the rule changed.
	What string `json:"what"`
	More int    `json:"more,omitempty"`
	// Rule is the policy's file and line.
	Rule     string `json:"rule"`
	Revision string `json:"revision,omitempty"`
	// Failed is true if a change was tried and failed, and so may have been made in part.
	Failed bool `json:"failed,omitempty"`
}

type document struct {
	Repairs []Repair `json:"repairs"`
}

// Path is where the summary lies in a run folder.
func Path(runDir string) string { return filepath.Join(runDir, "repairs.json") }

func file(runDir string) statefile.File[document] {
	return statefile.File[document]{Path: Path(runDir), Version: 1, MaxBytes: maxBytes, Trust: trusted}
}

func trusted(info fs.FileInfo) error {
	if info.Mode()&0o022 != 0 {
		return errors.New("others can write to it; the next repair replaces it")
	}
	return nil
}

// Read returns the summary, which is empty if there is no file. Its texts are data.
func Read(runDir string) ([]Repair, error) {
	doc, err := file(runDir).Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case errors.Is(err, statefile.ErrDamaged):
		err = fmt.Errorf("%w; the next repair replaces it", err)
	}
	return bounded(doc.Repairs), err
}

// Publish makes these the repairs of the run that started at run. Writers must take turns.
// Only the folder's owner, who is the daemon's user, can read the file, since paths may be private.
func Publish(runDir string, run time.Time, made []Repair) error {
	all, err := Read(runDir)
	if errors.Is(err, statefile.ErrNewer) {
		return err
	}
	all = slices.DeleteFunc(all, func(r Repair) bool { return r.Run.Equal(run) })
	return file(runDir).Replace(document{Repairs: bounded(append(all, made...))})
}

// Before picks the latest repairs begun Shortly before start, oldest first, and counts the earlier ones.
// Of a repair that was made again and again, only the last counts, so that a routine command hides no other.
func Before(all []Repair, start time.Time) (shown []Repair, earlier int) {
	for _, r := range all {
		if ahead := start.Sub(r.Time); ahead >= 0 && ahead <= Shortly {
			shown = append(shown, r)
		}
	}
	slices.SortStableFunc(shown, func(a, b Repair) int { return a.Time.Compare(b.Time) })
	last := map[[2]string]time.Time{}
	for _, r := range shown {
		last[[2]string{r.Rule, r.What}] = r.Time
	}
	shown = slices.DeleteFunc(shown, func(r Repair) bool { return r.Time.Before(last[[2]string{r.Rule, r.What}]) })
	earlier = max(0, len(shown)-MaxShown)
	return slices.Clone(shown[earlier:]), earlier
}

// bounded goes by the order of writing, whatever the clock did.
func bounded(all []Repair) []Repair {
	all = all[max(0, len(all)-maxKept):]
	for i := range all {
		r := &all[i]
		r.What, r.Rule, r.Revision = shorten(r.What, maxText), shorten(r.Rule, maxText/2), shorten(r.Revision, maxText/2)
	}
	return all
}

// shorten cuts out the middle, since a path's end and a line's number say most.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const gap = "..."
	head, tail := limit/3, limit-limit/3-len(gap)
	return strings.ToValidUTF8(text[:head]+gap+text[len(text)-tail:], "")
}
