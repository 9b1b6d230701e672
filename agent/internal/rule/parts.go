package rule

import (
	"context"
	"strings"

	"homeostat/agent/internal/plan"
)

// Driver is an Action that carries out the rules which name its subject with partof=.
type Driver interface{ Drives() bool }

// Parts are those rules. Each reports for itself. Those that are not carried out count as skipped.
type Parts interface {
	// Packages and Files carry out the parts of their kind, up to the first that fails. A step is
	// applied only if before, which sees its changes first, returns nil.
	Packages(ctx context.Context, before func([]plan.Change) error) Progress
	Files(ctx context.Context, before func([]plan.Change) error) Progress
	// UnsetClasses unsets the classes that Files set, once its changes have been put back.
	UnsetClasses()
	// Digest returns a digest of the rules, and of what Files would do now. It changes and reports nothing.
	Digest(ctx context.Context) string
}

// Progress is how far some parts came.
type Progress struct {
	// Changed is true if a step was applied, or in a dry run would have been.
	Changed bool
	// Failed is the place of the part that failed, if one did.
	Failed *Place
}

// ServiceName is the same for both ways to write a service's unit.
func ServiceName(unit string) string { return strings.TrimSuffix(unit, ".service") }
