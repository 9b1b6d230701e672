package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"homeostat/agent/internal/action/methods"
	"homeostat/agent/internal/engine/lock"
	"homeostat/agent/internal/fleet/board"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/units"
)

// callRemote carries out a call with server=, which is an invitation on that host and a request on any other.
func (m *methodCall) callRemote(ctx context.Context) (rule.Branch, error) {
	t := m.caller
	if t.attempt != nil {
		t.attempt.Unverified = "other hosts are not in the view"
		return rule.Unknown, nil
	}
	server, isSelf, err := t.run.findPeer(identity.Open(t.run.Applier.Dirs), m.Server)
	switch {
	case err != nil:
		return rule.Unknown, err
	case isSelf:
		return m.serve(ctx), nil
	}
	waiting, err := t.run.boardFor(server).Waiting(t.name)
	switch {
	case err != nil:
		return rule.Unknown, err
	case waiting == nil:
		return rule.Unknown, m.ask(ctx, server)
	}
	return m.collect(ctx, server, waiting)
}

// limitsOfRule are those of a rule's own lock. A call with server= looks at the boards in every run, and
// its ifelapsed= spaces only the requests that it makes or answers.
func limitsOfRule(action rule.Action, limits lock.Limits) lock.Limits {
	if call, ok := action.(*methods.Call); ok && call.Server != "" {
		limits.IfElapsed = 0
	}
	return limits
}

// rateLimited does work for a peer, unless ifelapsed= forbids it. Only work that reports true starts the time anew.
func (m *methodCall) rateLimited(ctx context.Context, with identity.Peer, work func() (bool, error)) error {
	t := m.caller
	held, err := t.run.acquire(ctx, t.name+" "+string(with.Fingerprint), t.options.limits)
	if err != nil {
		return err
	}
	if held.Refused != "" {
		m.skip(ctx, with.Name+": "+held.Refused)
		return nil
	}
	done, err := work()
	if done {
		return errors.Join(err, held.Release())
	}
	return errors.Join(err, held.Abandon())
}

func (m *methodCall) skip(ctx context.Context, reason string) {
	m.caller.submit(ctx, plan.Step{Object: m.Name, Skipped: reason})
}

// ask posts a request on this host's own board.
func (m *methodCall) ask(ctx context.Context, server identity.Peer) error {
	t, r := m.caller, m.caller.run
	request := board.Request{Method: m.Name, Classes: m.sent()}
	for _, argument := range m.Arguments {
		request.Arguments = append(request.Arguments, argument.Text)
	}
	if _, err := r.dial(server); err != nil { // No reply could be fetched.
		return err
	}
	return m.rateLimited(ctx, server, func() (bool, error) {
		if r.Dry {
			m.skip(ctx, "a real run would post a request for "+server.Name)
			return false, nil
		}
		if err := r.boardFor(server).Ask(t.name, request, r.Applier.Now(), t.options.limits.ExpireAfter); err != nil {
			return false, err
		}
		m.skip(ctx, "posted a request for "+server.Name)
		return true, nil
	})
}

// collect looks on the server's board for the reply.
func (m *methodCall) collect(ctx context.Context, server identity.Peer, waiting *board.Posted) (rule.Branch, error) {
	r := m.caller.run
	pulled := r.pull(ctx, server)[0]
	reply, answered := pulled.ReplyTo(waiting.ID)
	if !answered && (ctx.Err() != nil || !waiting.Expired(r.Applier.Now())) {
		reason := "waiting for the reply of " + server.Name
		if pulled.err != nil {
			reason += ": " + pulled.err.Error()
		}
		m.skip(ctx, reason)
		return rule.Unknown, nil
	}
	if !r.Dry {
		if err := r.boardFor(server).Withdraw(waiting.ID); err != nil {
			return rule.Unknown, err
		}
	}
	if !answered {
		return rule.Unknown, errors.Join(unanswered(pulled, waiting), m.ask(ctx, server))
	}
	return m.accept(server, reply)
}

func unanswered(pulled *pull, waiting *board.Posted) error {
	problem := fmt.Sprintf("%s did not answer within %s", pulled.from.Name, units.FormatDuration(waiting.Expires.Sub(waiting.Time)))
	if pulled.err != nil {
		return fmt.Errorf("%s: %w", problem, pulled.err)
	}
	return errors.New(problem + "; it needs the same invitation, and this host in its MethodPeers, and envagent serve must run here")
}

// accept takes from a reply only what this policy declares, and only as data.
func (m *methodCall) accept(server identity.Peer, reply board.Reply) (rule.Branch, error) {
	if reply.Failed {
		return rule.Unknown, fmt.Errorf("the method failed on %s; envagent history there tells why", server.Name)
	}
	for _, name := range m.Variables {
		if value, ok := reply.Variables[name]; ok {
			m.caller.run.scope.Set(m.Name+"."+name, value)
		}
	}
	for _, class := range m.Classes {
		if slices.Contains(reply.Classes, class) {
			m.caller.define([]string{m.Name + "_" + class})
		}
	}
	if reply.Repaired {
		return rule.Yes, nil
	}
	return rule.No, nil
}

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
