package reports

import (
	"errors"
	"fmt"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/internal/state/statefile"
)

// Host is a peer, and what it has reported.
type Host struct {
	Name        string               `json:"name"`
	Fingerprint identity.Fingerprint `json:"fingerprint"`
	Status
}

// Hosts returns the trusted peers that have enrolled or reported, in the order of their names. A key
// that was trusted only to poke or to share files is not expected to report.
// A host whose status cannot be read counts as never heard, and is told to warn.
func (s *Store) Hosts(trust *identity.Store, warn func(error)) ([]Host, error) {
	peers, err := trust.Trusted()
	hosts := make([]Host, 0, len(peers))
	for _, p := range peers {
		status, err := s.Status(p.Fingerprint)
		if errors.Is(err, statefile.ErrDamaged) {
			err = fmt.Errorf("%w; the next report of %s mends it", err, p.Name)
		}
		if err != nil {
			warn(err)
		}
		if p.Enrolled || status.Received > 0 || err != nil {
			hosts = append(hosts, Host{p.Name, p.Fingerprint, status})
		}
	}
	return hosts, err
}
