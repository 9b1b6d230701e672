package selection

import (
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/safefs"
)

type filter struct{ define, elseDefine []string }

func compileFilter(r *rule.Reader, name rule.Value) *filter {
	r.Fail(name, "file filters are not carried out", "remove the option")
	return nil
}

func (f *filter) passes(*rule.Host, safefs.Entry) bool { return false }
