package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/board"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/share"
	"homeostat/agent/internal/lang/policy"
	"homeostat/internal/class/classexpr"
)

// maxPulls is how many boards are read at once.
const maxPulls = 32

// remoteMethods is what a run knows of other hosts' boards.
type remoteMethods struct {
	// clients are the words of MethodPeers, in update.conf and in the policy.
	clients []string
	pulls   map[identity.Fingerprint]*pull
}

// pull is one reading of a peer's board. A run reads each board once, so a peer that is away delays it once.
type pull struct {
	from identity.Peer
	time time.Time
	board.Messages
	err error
	// invited says, of each request whose method has an invitation, whether any accepts its arguments.
	invited map[string]bool
}

func (e *Engine) noteMethodPeers(scope *policy.Scope) {
	for _, v := range scope.List("MethodPeers") {
		if !slices.Contains(e.peers.clients, v.Text) {
			e.peers.clients = append(e.peers.clients, v.Text)
		}
	}
}

// TakeMethodPeers reads the MethodPeers of an update.conf, and carries out none of its rules.
// One with errors names nobody.
func (e *Engine) TakeMethodPeers(ctx context.Context, src *policy.Source) {
	env := e.Observe().Env
	if policy.HasErrors(Check(src, env)) {
		return
	}
	env.Compile = Compile
	if scope, problems := policy.Evaluate(ctx, src, env); !policy.HasErrors(problems) {
		e.noteMethodPeers(scope)
	}
}

// findPeer reads a word of the policy. A peer's key decides first, so no class can make a host take itself for a peer.
func (r *policyRun) findPeer(store *identity.Store, word string) (found identity.Peer, isSelf bool, err error) {
	key, _ := identity.LoadKey(r.Applier.Dirs) // Whoever dials tells of a missing key.
	found, err = store.Find(word)
	if !errors.Is(err, identity.ErrUnknown) {
		return found, err == nil && found.Fingerprint == key.Fingerprint, err
	}
	if strings.EqualFold(word, string(key.Fingerprint)) || r.scope.IsSet(classexpr.Canonify(word)) {
		return found, true, nil
	}
	return found, false, err
}

// methodPeers returns the trusted peers that this host is willing to serve.
func (r *policyRun) methodPeers() (peers []identity.Peer) {
	store := identity.Open(r.Applier.Dirs)
	for _, word := range r.peers.clients {
		found, isSelf, err := r.findPeer(store, word)
		if err == nil && !isSelf { // A peer that is away is passed over quietly, but one with no address would be for ever.
			_, err = r.dial(found)
		}
		switch {
		case err != nil:
			r.Warn("MethodPeers: " + err.Error())
		case !isSelf && !slices.ContainsFunc(peers, func(p identity.Peer) bool { return p.Fingerprint == found.Fingerprint }):
			peers = append(peers, found)
		}
	}
	return peers
}

func (e *Engine) boardFor(to identity.Peer) board.Board { return board.For(e.Applier.Dirs, to, e.Warn) }

// pull reads the peers' boards side by side.
func (e *Engine) pull(ctx context.Context, peers ...identity.Peer) []*pull {
	if e.peers.pulls == nil {
		e.peers.pulls = map[identity.Fingerprint]*pull{}
	}
	var pulls []*pull
	var reading sync.WaitGroup
	places := make(chan struct{}, maxPulls)
	for _, from := range peers {
		p := e.peers.pulls[from.Fingerprint]
		if p == nil {
			p = &pull{from: from, time: e.Applier.Now(), invited: map[string]bool{}}
			e.peers.pulls[from.Fingerprint] = p
			places <- struct{}{}
			reading.Go(func() {
				p.Messages, p.err = e.readBoard(ctx, from)
				<-places
			})
		}
		pulls = append(pulls, p)
	}
	reading.Wait()
	return pulls
}

// dial connects at the first request. In a dry run the client does not record whom it has seen.
func (e *Engine) dial(to identity.Peer) (*peer.Client, error) {
	client, err := peer.Dial(e.Applier.Dirs, string(to.Fingerprint))
	if err != nil || !e.Dry {
		return client, err
	}
	key, err := identity.LoadKey(e.Applier.Dirs)
	return peer.NewClient(key, to), err
}

func (e *Engine) readBoard(ctx context.Context, from identity.Peer) (board.Messages, error) {
	client, err := e.dial(from)
	if err != nil {
		return board.Messages{}, err
	}
	defer client.Close()
	return board.Pull(ctx, client)
}

// warnOfUninvited tells of copies of an invitation that differ, which the client can see only as silence.
func (e *Engine) warnOfUninvited() {
	var warnings []string
	for _, p := range e.peers.pulls {
		for _, request := range p.Requests {
			if accepted, named := p.invited[request.ID]; named && !accepted {
				warnings = append(warnings, fmt.Sprintf("%s asks for %s with arguments that no invitation accepts; make them the same, or write * for one that may be anything",
					p.from.Name, request.Method))
			}
		}
	}
	slices.Sort(warnings)
	for _, warning := range warnings {
		e.Warn(warning)
	}
}

// fileServer is a peer that a run copies from. All its rules share one connection.
type fileServer struct {
	connection *peer.Client
	files      *share.Client
}

// server implements rule.Host's Server.
func (e *Engine) server(word string) (*share.Client, error) {
	to, err := identity.Open(e.Applier.Dirs).Find(word)
	if err != nil {
		return nil, err
	}
	s, ok := e.servers[to.Fingerprint]
	if ok {
		return s.files, nil
	}
	if s.connection, err = e.dial(to); err != nil {
		return nil, err
	}
	if e.servers == nil {
		e.servers = map[identity.Fingerprint]fileServer{}
	}
	s.files = share.NewClient(s.connection)
	e.servers[to.Fingerprint] = s
	return s.files, nil
}

func (e *Engine) closeServers() {
	for _, s := range e.servers {
		if err := s.connection.Close(); err != nil {
			e.Warn(err.Error())
		}
	}
	e.servers = nil
}
