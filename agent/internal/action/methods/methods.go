// Package methods reads the methods section. The engine carries its calls out, since a method is a policy.
package methods

import (
	"context"

	"homeostat/agent/internal/rule"
)

// Section describes methods, for the table of sections.
var Section = &rule.Section{
	Name: "methods", Syntax: rule.Calls, Compile: compile,
	Options: "action server returnvars returnclasses sendclasses forcereplyto" + rule.CommandOptions,
}

// Call runs another policy in a scope of its own. Only what the call declares goes in or comes back.
type Call struct {
	Name      string
	File      rule.Value
	Arguments []rule.Value
	// Send are the classes that go in, and Variables and Classes what may come back.
	Send, Variables, Classes []string
	// Server is empty for a method that runs here and now.
	Server string
}

func compile(r *rule.Reader) rule.Action {
	server, named := r.Value("server")
	if named && server.Text == "" {
		r.Fail(server, "server= is empty", "name a peer, or remove it to run the method here")
	}
	if server.Text == "localhost" || server.Text == "none" {
		server.Text = ""
	}
	for _, argument := range r.Rule.Arguments {
		if server.Text != "" { // It would reach the server as plain text.
			r.Defined(argument, "an argument")
		}
	}
	if v, ok := r.Value("forcereplyto"); ok {
		r.Warn(v.Place, "forcereplyto= has no effect, since a client fetches its reply with its key, from any address", "remove it")
	}
	return &Call{
		Server:    server.Text,
		Name:      r.Rule.Subject.Text,
		File:      r.Required("action", "cf.method"),
		Arguments: r.Rule.Arguments,
		Send:      r.Classes("sendclasses"),
		Variables: r.Classes("returnvars"),
		Classes:   r.Classes("returnclasses"),
	}
}

// Defines implements rule.Definer.
func (m *Call) Defines() []string {
	classes := make([]string, len(m.Classes))
	for i, class := range m.Classes {
		classes[i] = m.Name + "_" + class
	}
	return classes
}

// Plan implements rule.Action. The method's own rules plan and report for themselves.
func (m *Call) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	return host.Call(ctx, m)
}
