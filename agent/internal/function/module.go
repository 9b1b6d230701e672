package function

import (
	"context"
	"errors"

	"homeostat/agent/internal/command"
	"homeostat/agent/internal/rule"
)

// Effects is what a module printed.
type Effects struct {
	// Define and Undefine have no class in common: the module's last word on each counts.
	Define, Undefine []string
	Variables        []Variable
	// Output is its other lines, which are for the user.
	Output []string
}

// Module runs the module called name, with or without its "module:", and reads what it prints.
// The effects count even if there is an error, which a non-zero exit is.
func Module(ctx context.Context, host *Host, scope Scope, name string, arguments command.Line) (Effects, error) {
	_ = rule.Value{}
	return Effects{}, errors.New("modules are not carried out")
}
