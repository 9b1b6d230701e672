package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"homeostat/agent/internal/action/methods"
	"homeostat/agent/internal/engine/lock"
	"homeostat/agent/internal/fleet/board"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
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
