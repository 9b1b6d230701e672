package shell

import (
	"fmt"
	"strings"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

const validatorTimeout = time.Minute

// Validator reads the command of validate=, which is to judge a file before it replaces another.
func Validator(r *rule.Reader, line rule.Value) command.Spec {
	if strings.TrimSpace(line.Text) == "" {
		r.Fail(line, "the command that is to validate is empty", `give one, such as "/usr/sbin/sshd -t -f `+plan.CandidateMark+`"`)
	}
	if name := UndefinedIn(line, true); name != "" {
		r.Fail(line, fmt.Sprintf("the command holds the undefined variable %q", name),
			"define it in control; the file to validate is written "+plan.CandidateMark)
	}
	return command.Spec{Line: line.Line(), Shell: true, Timeout: validatorTimeout}
}
