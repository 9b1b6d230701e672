package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"homeostat/agent/internal/fleet/board"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
)

// serve answers the requests that this invitation accepts, from the boards of MethodPeers.
func (m *methodCall) serve(ctx context.Context) rule.Branch {
	r := m.caller.run
	clients := r.methodPeers()
	if len(clients) == 0 {
		m.skip(ctx, "this host is the server, but MethodPeers names no trusted peer")
		return rule.Unknown
	}
	before := r.Report.Counts
	for _, pulled := range r.pull(ctx, clients...) {
		if pulled.err != nil { // A client that is away is no fault of this host.
			m.skip(ctx, pulled.err.Error())
		} else if err := m.serveClient(ctx, pulled); err != nil {
			m.caller.submit(ctx, plan.Step{Object: m.Name + " for " + pulled.from.Name, Err: err})
		}
	}
	if branch := branchOfMethod(before, r.Report.Counts); branch != rule.No {
		return branch
	}
	return rule.ByChange
}

func (m *methodCall) serveClient(ctx context.Context, pulled *pull) error {
	r := m.caller.run
	own := r.boardFor(pulled.from)
	if !r.Dry {
		if err := own.RemoveStale(pulled.Requests, pulled.time); err != nil {
			return err
		}
	}
	given, err := own.Messages(r.Applier.Now())
	if err != nil {
		return err
	}
	var open []board.Request
	for _, request := range pulled.Requests {
		if request.Method != m.Name {
			continue
		}
		accepted := slices.EqualFunc(m.Arguments, request.Arguments, accepts)
		pulled.invited[request.ID] = pulled.invited[request.ID] || accepted
		if _, answered := given.ReplyTo(request.ID); accepted && !answered {
			open = append(open, request)
		}
	}
	if len(open) == 0 {
		return nil
	}
	return m.rateLimited(ctx, pulled.from, func() (bool, error) {
		var errs []error
		for _, request := range open {
			reply, err := m.perform(ctx, pulled.from, request)
			if ctx.Err() != nil { // The next run starts it again.
				return false, nil
			}
			if errs = append(errs, err); !r.Dry {
				errs = append(errs, own.Answer(reply, r.Applier.Now()))
			}
		}
		return true, errors.Join(errs...)
	})
}

// perform runs the method for a request. The reply holds only what this policy declares, and is valid even with an error.
func (m *methodCall) perform(ctx context.Context, client identity.Peer, request board.Request) (board.Reply, error) {
	t, r := m.caller, m.caller.run
	note := report.Step{Time: r.Applier.Now(), Object: m.Name, Message: client.Name + " asks for " + m.Name}
	if t.record.Add(note); t.options.inform || r.Dry || r.Printer.Verbose {
		r.Printer.Step(&t.record, note, r.Dry, true)
	}
	arguments := slices.Clone(m.Arguments)
	for i, text := range request.Arguments {
		if isOpen(arguments[i]) {
			arguments[i] = rule.Value{Place: arguments[i].Place, Text: text, Data: []command.Span{{End: len(text)}}}
		}
	}
	failed := board.Reply{ID: request.ID, Failed: true}
	inner, err := m.enter(ctx, arguments, declared(m.Send, request.Classes))
	if err != nil {
		return failed, err
	}
	// By default a rule would be skipped for one client because it has just run for another.
	if _, set := inner.scope.Setting("IfElapsed"); !set {
		inner.settings.limits.IfElapsed = 0
	}
	before := r.Report.Counts
	if inner.allOfMethod(ctx); r.Report.Counts.Failed > before.Failed {
		return failed, nil
	}
	reply := board.Reply{
		ID: request.ID, Repaired: r.Report.Counts.Repaired > before.Repaired,
		Variables: map[string]string{}, Classes: declared(m.Classes, inner.reply.classes),
	}
	for i, value := range inner.reply.values[:min(len(inner.reply.values), len(m.Variables))] {
		if _, undefined := value.Undefined(); !undefined {
			reply.Variables[m.Variables[i]] = value.Text
		}
	}
	if err := reply.Check(); err != nil {
		return failed, fmt.Errorf("cannot answer: %w", err)
	}
	return reply, nil
}

// declared returns those of the allowed classes that were offered.
func declared(allowed, offered []string) []string {
	return slices.DeleteFunc(slices.Clone(allowed), func(class string) bool { return !slices.Contains(offered, class) })
}

// isOpen reports whether an invitation leaves all or part of an argument to the client.
func isOpen(invited rule.Value) bool { return invited.Text == "*" || len(invited.Data) > 0 }

// accepts reports whether an invitation's argument allows a request's. What came from this host, such as
// $(host), differs on the client, and so stands for any text within a line.
func accepts(invited rule.Value, asked string) bool {
	if invited.Text == "*" || invited.Text == asked {
		return true
	}
	pattern, from := "^", 0
	for _, data := range invited.Data {
		pattern += regexp.QuoteMeta(invited.Text[from:max(from, data.Start)]) + ".*"
		from = data.End
	}
	matches, _ := regexp.MatchString(pattern+regexp.QuoteMeta(invited.Text[from:])+"$", asked)
	return matches
}

// argumentsToCheck leaves unknown what only a client can say.
func (m *methodCall) argumentsToCheck() []rule.Value {
	arguments := slices.Clone(m.Arguments)
	for i := range arguments {
		arguments[i].Pending = arguments[i].Pending || m.Server != "" && isOpen(arguments[i])
	}
	return arguments
}
