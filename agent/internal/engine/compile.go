package engine

import (
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/engine/lock"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/rule"
)

// maxMinutes bounds IfElapsed, ExpireAfter and SplayTime at ten years.
const maxMinutes = 10 * 366 * 24 * 60

// common holds the options that every section takes.
type common struct {
	define, elseDefine []string
	inform, syslog     bool
	// repeat lets a countermeasure run more than once in an incident.
	repeat bool
	limits lock.Limits
	timing order.Timing
}

// compile reads a rule: the options that all sections share, and then its own.
func compile(r *rule.Reader, defaults common) (rule.Action, common) {
	r.Rule.Edits = liftEdits(&r.Rule, r.Rule.Edits)
	options := common{
		define:     r.Classes("define"),
		elseDefine: r.Classes("elsedefine"),
		inform:     r.Bool("inform", defaults.inform),
		syslog:     r.Bool("syslog", defaults.syslog),
		repeat:     r.Bool("repeat", false),
		timing:     order.ReadTiming(r),
		limits: lock.Limits{
			IfElapsed:   minutesOption(r, "ifelapsed", defaults.limits.IfElapsed),
			ExpireAfter: minutesOption(r, "expireafter", defaults.limits.ExpireAfter),
		},
	}
	readPartOf(r)
	placing.AdviseOnKeptNames(r)
	r.Bool("audit", true) // Every rule is in the run's report.
	// These two bear on a whole item, so package policy reads them.
	r.All("id")
	r.All("after")
	return r.Rule.Section.Compile(r), options
}

func minutesOption(r *rule.Reader, name string, fallback time.Duration) time.Duration {
	return time.Duration(r.Int(name, int(fallback/time.Minute), 0, maxMinutes)) * time.Minute
}

// liftEdits turns the edit commands that stand for common options into those options. As in
// cfengine 2 they apply to the whole block, even from inside a group.
func liftEdits(r *rule.Rule, edits []rule.Edit) []rule.Edit {
	rest := make([]rule.Edit, 0, len(edits))
	for _, edit := range edits {
		if name := optionOfEdit(edit.Command); name != "" {
			r.Options = append(slices.Clip(r.Options), rule.Option{Place: edit.Place, Name: name, Value: edit.Arguments[0]})
			continue
		}
		edit.Body = liftEdits(r, edit.Body)
		rest = append(rest, edit)
	}
	return rest
}

func optionOfEdit(command string) string {
	switch command {
	case "DefineClasses":
		return "define"
	case "ElseDefineClasses":
		return "elsedefine"
	case "Inform", "Syslog", "Audit", "IfElapsed", "ExpireAfter", "Id", "After", "At", "Every", "Jitter", "PartOf":
		return strings.ToLower(command)
	}
	return ""
}
