package agent

import (
	"fmt"
	"os"
	"path/filepath"

	"homeostat/agent/internal/board"
	"homeostat/agent/internal/identity"
	"homeostat/agent/internal/poke"
	"homeostat/internal/classexpr"
)

// serveBoard shows each peer the requests and replies of remote methods that are meant for it.
func (s *serving) serveBoard() error {
	board.Show(s.server, s.dirs, s.log)
	return nil
}

// servePokes lets PokePeers have this host run its own policy.
func (s *serving) servePokes() error {
	s.asked = append(s.asked, "PokePeers", "PokeClasses")
	policy := s.pokedPolicy()
	receiver := &poke.Receiver{Log: s.log, Run: func(classes []string) (poke.Outcome, error) {
		return poke.Run(s.life, s.program, policy(), classes)
	}}
	for _, v := range s.scope.List("PokePeers") {
		_, notName := identity.ParseName(v.Text)
		if _, notKey := identity.ParseFingerprint(v.Text); notName != nil && notKey != nil {
			s.fail(v.Place, fmt.Sprintf("%q is not a peer's name or fingerprint", v.Text), "write it as envagent key list does")
		}
		receiver.Peers = append(receiver.Peers, v.Text)
	}
	for _, v := range s.scope.List("PokeClasses") {
		for _, class := range v.Classes() {
			if classexpr.Canonify(class) != class {
				s.fail(v.Place, fmt.Sprintf("%q is not a class", class), "name each class that a poke may set")
			}
			receiver.Classes = append(receiver.Classes, class)
		}
	}
	receiver.Listen(s.server)
	s.onStop(func() {
		if s.life.Err() != nil { // A reload leaves the run alone, which may well have asked for it.
			receiver.Wait()
		}
	})
	return nil
}

// pokedPolicy returns a function, since a policy may be fetched after the server has started.
func (s *serving) pokedPolicy() func() string {
	home := filepath.Dir(s.source.Path())
	if v, ok := s.setting("PokePolicy"); ok {
		if !filepath.IsAbs(v.Text) {
			v.Text = filepath.Join(home, v.Text)
		}
		if filepath.Base(v.Text) == mainPolicyName { // As a folder, it is run with its update.conf.
			v.Text = filepath.Dir(v.Text)
		}
		return func() string { return v.Text }
	}
	return func() string {
		for _, name := range []string{mainPolicyName, updatePolicyName} {
			if _, err := os.Lstat(filepath.Join(home, name)); err == nil {
				return home
			}
		}
		return filepath.Dir(defaultPolicy())
	}
}
