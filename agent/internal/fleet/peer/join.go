package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"homeostat/agent/internal/fleet/identity"
)

const (
	joinPath     = "/v1/join"
	maxJoinBytes = 4096
)

// Application asks a server to trust the key that it comes with.
type Application struct {
	Token string `json:"token"`
	Name  string `json:"name"`
	// Port is where the applicant would serve, at the address from which it calls.
	Port uint16 `json:"port"`
}

type acceptance struct {
	Name string `json:"name"`
}

// Join spends a token, and returns the name under which the server knows this host. The token is
// sent only after the server has proved its key.
func (c *Client) Join(ctx context.Context, a Application) (name string, err error) {
	var answer acceptance
	if err := c.Call(ctx, http.MethodPost, joinPath, a, &answer, maxJoinBytes); err != nil {
		return "", err
	}
	return identity.ParseName(answer.Name)
}

func (s *Server) enrol(w http.ResponseWriter, r *http.Request, key identity.Fingerprint) {
	w.Header().Set("Connection", "close")
	r.Body = http.MaxBytesReader(w, r.Body, maxJoinBytes)
	var a Application
	if !ReadJSON(w, r, &a) {
		return
	}
	if _, err := identity.ParseName(a.Name); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	applicant := identity.Peer{Name: a.Name, Fingerprint: key}
	// Only the caller's own address is taken, so that nobody can aim this host at a third.
	if host, _, err := net.SplitHostPort(r.RemoteAddr); err == nil && a.Port != 0 {
		applicant.Address = net.JoinHostPort(host, strconv.Itoa(int(a.Port)))
	}
	_, stranger := s.store.Find(string(key))
	joined, err := s.store.Enrol(a.Token, applicant, time.Now())
	switch {
	case errors.Is(err, identity.ErrBadToken), errors.Is(err, identity.ErrTaken):
		s.complain(fmt.Sprintf("refused to enrol %s from %s: %v", a.Name, r.RemoteAddr, err))
		if errors.Is(err, identity.ErrTaken) {
			err = fmt.Errorf("%w on the hub", err)
		}
		refuse(w, http.StatusForbidden, err.Error())
	case err != nil:
		s.rejectUntrusted(w, r, key, err)
	default:
		if stranger != nil {
			s.Log(fmt.Sprintf("enrolled %s from %s with the key %s", joined.Name, r.RemoteAddr, key))
		}
		s.seen.add(key)
		WriteJSON(w, acceptance{joined.Name})
	}
}
