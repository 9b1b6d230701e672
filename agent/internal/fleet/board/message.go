package board

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxMessageBytes bounds a request or a reply, as JSON.
const maxMessageBytes = 64 << 10

// Messages are what one host shows another.
type Messages struct {
	Requests []Request `json:"requests,omitempty"`
	Replies  []Reply   `json:"replies,omitempty"`
}

// Request asks for a method to be run. It cannot say which file holds the method.
type Request struct {
	// ID is random, so that no reply to an earlier request can pass for the reply to this one.
	ID        string   `json:"id"`
	Method    string   `json:"method"`
	Arguments []string `json:"arguments,omitempty"`
	Classes   []string `json:"classes,omitempty"`
}

// Reply answers the Request with the same ID.
type Reply struct {
	ID string `json:"id"`
	// Failed gives no reason, which might quote what the server keeps to itself.
	Failed    bool              `json:"failed,omitempty"`
	Repaired  bool              `json:"repaired,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
	Classes   []string          `json:"classes,omitempty"`
}

// ReplyTo finds the reply to a request.
func (n Messages) ReplyTo(id string) (Reply, bool) {
	if i := slices.IndexFunc(n.Replies, func(r Reply) bool { return r.ID == id }); i >= 0 {
		return n.Replies[i], true
	}
	return Reply{}, false
}

// Check says why the request cannot be posted.
func (r Request) Check() error { return checkMessage("request", r, r.ID, r.Arguments) }

// Check says why the reply cannot be posted.
func (r Reply) Check() error {
	return checkMessage("reply", r, r.ID, slices.Collect(maps.Values(r.Variables)))
}

func checkMessage(kind string, message any, id string, values []string) error {
	data, err := json.Marshal(message)
	switch {
	case err != nil:
		return err
	case id == "" || len(id) > 64:
		return fmt.Errorf("the %s has no proper id", kind)
	case len(data) > maxMessageBytes:
		return fmt.Errorf("the %s is over the limit of %d KiB; share a large value as a file", kind, maxMessageBytes>>10)
	case slices.ContainsFunc(values, func(v string) bool { return !utf8.ValidString(v) || strings.ContainsRune(v, 0) }):
		return fmt.Errorf("the %s holds a value that is not UTF-8 text; encode it, or share it as a file", kind)
	}
	return nil
}

// check holds another host's messages to the limits of this one's.
func (n Messages) check() error {
	if max(len(n.Requests), len(n.Replies)) > maxMessages {
		return errors.New("it holds too many notices")
	}
	for _, request := range n.Requests {
		if err := request.Check(); err != nil {
			return err
		}
	}
	for _, reply := range n.Replies {
		if err := reply.Check(); err != nil {
			return err
		}
	}
	return nil
}
