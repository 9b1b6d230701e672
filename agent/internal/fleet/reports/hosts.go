package reports

import (
	"errors"
	"fmt"
	"slices"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/state/statefile"
	"homeostat/internal/text/suggest"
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

// EveryHost is the class that all hosts have.
const EveryHost = "any"

// Has reports whether a host has reported a class, or the class is the name by which the hub knows it.
// Letter case counts, as it does in a policy.
func (h Host) Has(class string) bool {
	return class == EveryHost || class == classexpr.Canonify(h.Name) || slices.Contains(h.State.Classes, class)
}

// Select returns the hosts that satisfy an expression.
func Select(hosts []Host, expr *classexpr.Expr) []Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !expr.Holds(h.Has) })
}

// Unreported describes each class of an expression that no host has, since it may be misspelt.
func Unreported(hosts []Host, expr *classexpr.Expr) []string {
	known := []string{EveryHost}
	for _, h := range hosts {
		known = append(append(known, classexpr.Canonify(h.Name)), h.State.Classes...)
	}
	slices.Sort(known)
	known = slices.Compact(known)
	var doubts []string
	for _, class := range expr.Classes() {
		if !slices.Contains(known, class.Name) {
			doubts = append(doubts, "no host has reported the class "+class.Name+suggest.Perhaps(class.Name, known))
		}
	}
	return doubts
}
