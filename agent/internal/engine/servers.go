package engine

import (
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/share"
)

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
