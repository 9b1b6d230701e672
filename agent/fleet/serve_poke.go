package fleet

import (
	"fmt"
	"os"
	"path/filepath"

	"homeostat/agent"
	"homeostat/agent/internal/fleet/board"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/poke"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/state"
	"homeostat/internal/class/classexpr"
)

// serveBoard shows each peer the requests and replies of remote methods that are meant for it.
func (s *serving) serveBoard() error {
	board.Show(s.server, s.dirs, s.log)
	return nil
}

// servePokes lets PokePeers have this host run its own policy.
func (s *serving) servePokes() error {
	find := s.pokedPolicy()
	receiver := &poke.Receiver{Log: s.log, Run: func(classes []string) (poke.Outcome, error) {
		path := find()
		return poke.Run(s.life, s.program, path, classes, func() string { return s.lastGoodCopy(path, classes) })
	}}
	for _, v := range s.list("PokePeers") {
		_, notName := identity.ParseName(v.Text)
		if _, notKey := identity.ParseFingerprint(v.Text); notName != nil && notKey != nil {
			s.fail(v.Place, fmt.Sprintf("%q is not a peer's name or fingerprint", v.Text), "write it as envagent key list does")
		}
		receiver.Peers = append(receiver.Peers, v.Text)
	}
	for _, v := range s.list("PokeClasses") {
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

// lastGoodCopy is the path of the scheduler's last good copy of a policy that is broken, or else empty.
// A good policy that declines to run, by AbortClasses, has none.
func (s *serving) lastGoodCopy(path string, classes []string) string {
	report, _ := agent.Check(agent.CheckOptions{Policy: path, Dirs: s.dirs, Defined: append([]string{"poked"}, classes...), Warn: func(string) {}})
	main, _ := filepath.Abs(report.File)
	saved := state.SnapshotPath(s.dirs, main)
	if _, err := state.ReadSnapshot(saved); err != nil || report.OK {
		return ""
	}
	return saved
}

// pokedPolicy returns a function, since a policy may be fetched after the server has started.
func (s *serving) pokedPolicy() func() string {
	home := filepath.Dir(s.source.Path())
	if v, ok := s.setting("PokePolicy"); ok {
		if !filepath.IsAbs(v.Text) {
			v.Text = filepath.Join(home, v.Text)
		}
		if filepath.Base(v.Text) == policy.MainName { // As a folder, it is run with its update.conf.
			v.Text = filepath.Dir(v.Text)
		}
		return func() string { return v.Text }
	}
	if repository, _ := s.setting(revision.RepositorySetting); repository.Text != "" {
		// What lies beside a hub's file may be the repository's working tree, which nobody has switched to.
		return func() string { return filepath.Dir(policy.DefaultPath()) }
	}
	return func() string {
		for _, name := range []string{policy.MainName, policy.UpdateName} {
			if _, err := os.Lstat(filepath.Join(home, name)); err == nil {
				return home
			}
		}
		return filepath.Dir(policy.DefaultPath())
	}
}
