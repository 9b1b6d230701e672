// Package plan describes changes as plain data. Actions make plans, and only package apply carries
// them out, so a dry run cannot write.
package plan

import "homeostat/agent/internal/command"

// Change is one operation on the host. Each is a struct of this package.
type Change interface {
	// Describe says what is to be done, as in "mode 0600 to 0644".
	Describe() string
	change()
}

// Step is what a rule has to say about one object.
type Step struct {
	// Object is the path, process, package or unit.
	Object string
	// Changes are applied in order, up to the first that fails.
	Changes []Change
	// Wrong says what is amiss and will stay so, for a rule that only warns.
	Wrong string
	// Message is for the user, and is always shown, as an alert's text is.
	Message string
	// Unknown says what a dry run could not find out.
	Unknown string
	// Err is why the object could not be planned. It fails the rule, which goes on to other objects.
	Err error
	// Define names classes to set, provided that no change fails.
	Define []string
}

// Result is what became of a Step.
type Result struct {
	// Applied is true if every change was made. It is false, with no Err, for a step that was only
	// shown or was held back.
	Applied bool
	Err     error
	// Command is how the step's last command ended.
	Command command.Result
}
