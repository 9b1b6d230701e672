// Package board holds the messages of voluntary RPC. A host posts requests and replies on its own board,
// and each peer may pull those that are meant for it. Nothing is ever written to another host's board.
package board

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

const (
	// MaxLife is the longest that a message is shown.
	MaxLife = 30 * 24 * time.Hour
	// maxMessages bounds the requests for one peer, and again the replies.
	maxMessages   = 32
	maxBoardBytes = (2*maxMessages + 1) * (maxMessageBytes + 1<<10)
)

// Board is the part of this host's board that is for one peer.
type Board struct {
	file state.File[content]
	peer identity.Peer
	warn func(message string)
}

type content struct {
	Requests []Posted `json:"requests,omitempty"`
	Replies  []answer `json:"replies,omitempty"`
}

// Posted is a request as its own host keeps it. Times never leave the host, so clocks need not agree.
type Posted struct {
	Request
	// Rule names the rule that waits for the reply.
	Rule    string    `json:"rule"`
	Time    time.Time `json:"time"`
	Expires time.Time `json:"expires"`
}

// Expired is also true if the clock was set back so far that the request would outlive MaxLife.
func (p Posted) Expired(now time.Time) bool {
	return !now.Before(p.Expires) || p.Expires.Sub(now) > 2*MaxLife
}

type answer struct {
	Reply
	Time time.Time `json:"time"`
}

// For touches no file. warn is told of a damaged board, which counts as empty.
func For(dirs statedir.Dirs, to identity.Peer, warn func(message string)) Board {
	name := "board-" + string(to.Fingerprint) + ".json"
	return Board{state.File[content]{Dirs: dirs, Name: name, Version: 1, MaxBytes: maxBoardBytes}, to, warn}
}

// Messages returns what the peer may see.
func (b Board) Messages(now time.Time) (Messages, error) {
	c, err := b.read()
	var shown Messages
	for _, posted := range c.Requests {
		if !posted.Expired(now) {
			shown.Requests = append(shown.Requests, posted.Request)
		}
	}
	for _, given := range c.Replies {
		if now.Sub(given.Time) < MaxLife {
			shown.Replies = append(shown.Replies, given.Reply)
		}
	}
	return shown, err
}

// Waiting returns a rule's request, expired or not, or nil.
func (b Board) Waiting(rule string) (*Posted, error) {
	c, err := b.read()
	if i := slices.IndexFunc(c.Requests, func(p Posted) bool { return p.Rule == rule }); i >= 0 {
		return &c.Requests[i], nil
	}
	return nil, err
}

// Ask posts a request under a new ID, in place of any that the rule had. A life of 0 means MaxLife.
func (b Board) Ask(rule string, request Request, now time.Time, life time.Duration) error {
	request.ID = rand.Text()
	if err := request.Check(); err != nil {
		return err
	}
	if life <= 0 || life > MaxLife {
		life = MaxLife
	}
	return b.change(func(c *content) error {
		// An expired request is kept for its rule to report, unless its place is needed.
		full := len(c.Requests) >= maxMessages
		c.Requests = slices.DeleteFunc(c.Requests, func(p Posted) bool { return p.Rule == rule || full && p.Expired(now) })
		if len(c.Requests) >= maxMessages {
			return fmt.Errorf("%d requests are waiting for %s, which is the limit; see that it answers, or lower expireafter=", maxMessages, b.peer.Name)
		}
		c.Requests = append(c.Requests, Posted{Request: request, Rule: rule, Time: now, Expires: now.Add(life)})
		return nil
	})
}

// Withdraw takes a request down.
func (b Board) Withdraw(id string) error {
	return b.change(func(c *content) error {
		c.Requests = slices.DeleteFunc(c.Requests, func(p Posted) bool { return p.ID == id })
		return nil
	})
}

// Answer posts a reply. On a full board it replaces the oldest.
func (b Board) Answer(reply Reply, now time.Time) error {
	if err := reply.Check(); err != nil {
		return err
	}
	return b.change(func(c *content) error {
		c.Replies = append(c.Replies[max(0, len(c.Replies)+1-maxMessages):], answer{reply, now})
		return nil
	})
}

// RemoveStale takes down the replies whose requests were no longer among those pulled at a time.
func (b Board) RemoveStale(pulled []Request, at time.Time) error {
	stale := func(a answer) bool {
		return a.Time.Before(at) && !slices.ContainsFunc(pulled, func(r Request) bool { return r.ID == a.ID })
	}
	if c, err := b.read(); err != nil || !slices.ContainsFunc(c.Replies, stale) {
		return err
	}
	return b.change(func(c *content) error {
		c.Replies = slices.DeleteFunc(c.Replies, stale)
		return nil
	})
}

func (b Board) read() (content, error) {
	c, err := b.file.Load()
	if errors.Is(err, statefile.ErrDamaged) {
		b.warn(fmt.Sprintf("%v, so the requests and replies for %s will be made again", err, b.peer.Name))
		err = nil
	}
	return c, err
}

func (b Board) change(edit func(*content) error) error {
	unlock, err := state.Lock(b.file.Dirs)
	if err != nil {
		return err
	}
	defer unlock()
	c, err := b.read()
	if err != nil {
		return err
	}
	if err := edit(&c); err != nil {
		return err
	}
	if len(c.Requests)+len(c.Replies) > 0 {
		return b.file.Write(c)
	}
	return b.file.Remove()
}

const (
	path = "/v1/board"
	// pullTime is all that one peer can cost a run, however slowly it answers.
	pullTime = 15 * time.Second
)

// Show lets each trusted peer read the messages that are meant for it.
func Show(server *peer.Server, dirs statedir.Dirs, log func(message string)) {
	server.Handle("GET "+path, 0, func(w http.ResponseWriter, _ *http.Request, from identity.Peer) {
		messages, err := For(dirs, from, func(string) {}).Messages(time.Now()) // The next run tells of damage.
		if err != nil {
			log(err.Error())
			http.Error(w, "the board cannot be read; see the log of envagent serve", http.StatusInternalServerError)
			return
		}
		peer.WriteJSON(w, messages)
	})
}

// Pull reads what a peer's board has for this host.
func Pull(ctx context.Context, client *peer.Client) (Messages, error) {
	ctx, cancel := context.WithTimeout(ctx, pullTime)
	defer cancel()
	var messages Messages
	if err := client.Call(ctx, http.MethodGet, path, nil, &messages, maxBoardBytes); err != nil {
		return Messages{}, err
	}
	if err := messages.check(); err != nil {
		return Messages{}, fmt.Errorf("the board of %s is not used: %w", client.Peer.Name, err)
	}
	return messages, nil
}
