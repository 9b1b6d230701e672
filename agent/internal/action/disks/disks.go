// Package disks carries out the disks and required sections: a file system must be there, and have room.
package disks

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/internal/units"
)

// Section describes disks, for the table of sections.
var Section = &rule.Section{
	Name: "disks", Alias: "required", Syntax: rule.Paths, Compile: compile,
	Options:     "freespace scanarrivals force",
	VerifySkips: "the view's free space is not the host's",
}

type action struct {
	path string
	// freeBytes and freePercent are the least room that will do. One at least is zero.
	freeBytes   int64
	freePercent float64
	// leastNames and leastBytes tell a mounted file system from a bare mount point.
	leastNames, leastBytes int
}

func compile(r *rule.Reader) rule.Action {
	a := &action{path: selection.Subject(r), leastNames: setting(r, "SensibleCount"), leastBytes: setting(r, "SensibleSize")}
	if v, ok := r.Value("freespace"); ok && !a.readFreeSpace(v.Text) {
		r.Fail(v, fmt.Sprintf("freespace cannot be %q", v.Text), "give a size such as 500mb, or a share such as 10%")
	}
	r.Bool("force", true) // It asks for network file systems to be measured, and they always are.
	if r.Bool("scanarrivals", false) {
		r.Warn(r.Rule.Place, "scanarrivals= has no effect here", "remove it; envd learns how each disk fills")
	}
	return a
}

func setting(r *rule.Reader, name string) int {
	if v, ok := r.Policy.Setting(name); ok {
		return r.Number(v, name, 0, 0, math.MaxInt32)
	}
	return 0
}

func (a *action) readFreeSpace(text string) (ok bool) {
	if number, isShare := strings.CutSuffix(text, "%"); isShare {
		var err error
		a.freePercent, err = strconv.ParseFloat(number, 64)
		return err == nil && a.freePercent >= 0 && a.freePercent <= 100
	}
	a.freeBytes, ok = selection.ParseSize(text, 1024)
	return ok
}

// Plan changes nothing. It returns Yes if something is wrong.
func (a *action) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	wrong, err := a.examine(host.FS)
	switch {
	case err != nil:
		return rule.ByChange, err
	case wrong == "":
		return rule.No, nil
	}
	host.Submit(plan.Step{Object: a.path, Wrong: wrong})
	return rule.Yes, nil
}

func (a *action) examine(fs safefs.FS) (wrong string, err error) {
	e, err := fs.Stat(a.path)
	if err != nil || !e.Exists() {
		return "it does not exist", err
	}
	space, err := e.Space()
	if err != nil {
		return "", err
	}
	percent := 100 * float64(space.Available) / float64(max(space.Used+space.Available, 1))
	switch {
	case space.Available < a.freeBytes:
		return fmt.Sprintf("%s is free, less than %s", size(space.Available), size(a.freeBytes)), nil
	case percent < a.freePercent:
		return fmt.Sprintf("%g%% is free, less than %g%%", math.Floor(percent), a.freePercent), nil
	case e.Type != safefs.Folder || a.leastNames+a.leastBytes == 0:
		return "", nil
	}
	names, bytes := 0, int64(0)
	err = e.Each(func(child safefs.Entry, _ error) error {
		names, bytes = names+1, bytes+child.Size
		return nil
	})
	if names < a.leastNames || bytes < int64(a.leastBytes) {
		wrong = fmt.Sprintf("it holds less than SensibleCount or SensibleSize asks (names: %d, bytes: %d); is it mounted?", names, bytes)
	}
	return wrong, err
}

func size(bytes int64) string { return units.Format(float64(bytes), units.Bytes) }
