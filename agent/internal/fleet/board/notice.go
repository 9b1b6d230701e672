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

// maxNoticeBytes bounds a request or a reply, as JSON.
const maxNoticeBytes = 64 << 10

// Notices are what one host shows another.
type Notices struct {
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
func (n Notices) ReplyTo(id string) (Reply, bool) {
	if i := slices.IndexFunc(n.Replies, func(r Reply) bool { return r.ID == id }); i >= 0 {
		return n.Replies[i], true
	}
	return Reply{}, false
}

// Check says why the request cannot be posted.
func (r Request) Check() error { return checkNotice("request", r, r.ID, r.Arguments) }

// Check says why the reply cannot be posted.
func (r Reply) Check() error {
	return checkNotice("reply", r, r.ID, slices.Collect(maps.Values(r.Variables)))
}

func checkNotice(kind string, notice any, id string, values []string) error {
	data, err := json.Marshal(notice)
	switch {
	case err != nil:
		return err
	case id == "" || len(id) > 64:
		return fmt.Errorf("the %s has no proper id", kind)
	case len(data) > maxNoticeBytes:
		return fmt.Errorf("the %s is over the limit of %d KiB; share a large value as a file", kind, maxNoticeBytes>>10)
	case slices.ContainsFunc(values, func(v string) bool { return !utf8.ValidString(v) || strings.ContainsRune(v, 0) }):
		return fmt.Errorf("the %s holds a value that is not UTF-8 text; encode it, or share it as a file", kind)
	}
	return nil
}

// check holds another host's notices to the limits of this one's.
func (n Notices) check() error {
	if max(len(n.Requests), len(n.Replies)) > maxNotices {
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
