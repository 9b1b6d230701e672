package plan

import (
	"fmt"
	"strings"

	"homeostat/agent/internal/host/safefs"
)

// maxDescribed bounds the steps that a Swap names, and shows the diffs of.
const maxDescribed = 20

// Swap makes all of its steps' changes to a folder, or none. It makes them in a staged copy of the folder,
// which takes the folder's place once Check has accepted it.
type Swap struct {
	onFile
	Folder safefs.Entry
	// Steps hold the changes that a copy makes, each to the Folder or to something in it.
	Steps []Step
	// Check is given the staging folder's path. It changes nothing.
	Check func(staged string) error
}

// Describe implements Change.
func (c Swap) Describe() string {
	var names []string
	for _, step := range c.Steps[:min(len(c.Steps), maxDescribed)] {
		name := strings.TrimPrefix(step.Object, c.Folder.Path+"/")
		if _, removes := step.Changes[0].(Remove); removes {
			name = "no more " + name
		}
		names = append(names, name)
	}
	if more := len(c.Steps) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return "check and install a new policy (" + strings.Join(names, ", ") + ")"
}

// Diff implements Differ.
func (c Swap) Diff() (text string, private bool) {
	for _, step := range c.Steps[:min(len(c.Steps), maxDescribed)] {
		for _, change := range step.Changes {
			if differ, ok := change.(Differ); ok {
				diff, secret := differ.Diff()
				text, private = text+diff, private || secret
			}
		}
	}
	return text, private
}
