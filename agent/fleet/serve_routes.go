package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/agent"
	"homeostat/agent/internal/fleet/board"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/poke"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/share"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/agent/internal/state"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/connlimit"
	"homeostat/internal/units"
)

// serveFiles shares what admit and deny allow. On a hub, /policy is each host's revision.
func (s *serving) serveFiles() error {
	files := &share.Server{
		Rules:   share.Rules{Admit: s.accessRules(sections.Admit), Deny: s.accessRules(sections.Deny)},
		Private: []string{s.dirs.Agent},
		Log:     s.log,
	}
	if hub := s.revisions; hub != nil {
		files.Mounts = map[string]share.Mount{revision.Shared: func(from identity.Peer) (string, error) { return hub.Folder(from.Name) }}
		if !files.Rules.Mention(revision.Shared) {
			repository, _ := s.setting(revision.RepositorySetting)
			s.problems = append(s.problems, rule.Problem{
				Place: repository.Place, Warning: true, Problem: "no host may fetch the policy", Remedy: "add admit: " + revision.Shared + " *",
			})
		}
	}
	files.Register(s.server)
	return nil
}

// accessRules reads the rules of admit or deny whose guards hold now. Whatever is doubtful in one is
// an error, since a rule that was passed over could share too much.
func (s *serving) accessRules(section *rule.Section) (rules []share.Rule) {
	for _, item := range s.scope.Items(section) {
		written, problems := s.rulesInForce(item)
		s.problems = append(s.problems, problems...)
		for _, one := range written {
			r := rule.NewReader(one, s.scope)
			rules = append(rules, readAccessRule(r))
			s.problems = append(s.problems, r.Finish()...)
			s.warnOfDomains(one, rules[len(rules)-1])
		}
	}
	return rules
}

func (s *serving) rulesInForce(item *policy.Item) ([]rule.Rule, []rule.Problem) {
	if s.checking {
		return s.scope.RulesAnywhere(item)
	}
	guard := s.scope.Guard(item)
	if guard.Err != nil {
		s.fail(item.Place, guard.Err.Error(), "mend the guard")
	}
	if !guard.Holds {
		return nil, nil
	}
	return s.scope.Rules(item)
}

// warnOfDomains warns of cfservd's DNS names, which look like peers' names but admit or deny nobody.
func (s *serving) warnOfDomains(written rule.Rule, access share.Rule) {
	for _, word := range access.Peers {
		if !strings.Contains(word, ".") {
			continue
		}
		peers, _ := s.store.All() // A server does not start without them.
		if !slices.ContainsFunc(peers, func(p identity.Peer) bool { return share.Matches(word, p) }) {
			s.problems = append(s.problems, rule.Problem{
				Place: written.Place, Warning: true, Problem: word + " matches no peer's name, and " + written.Section.Name + " never asks DNS",
				Remedy: "use the names of envagent key list",
			})
		}
	}
}

func readAccessRule(r *rule.Reader) share.Rule {
	access := share.Rule{Path: r.Path(r.Rule.Subject)}
	if slices.ContainsFunc(r.Rule.Subject.Gaps, func(g rule.Gap) bool { return !g.Undefined }) {
		r.Fail(r.Rule.Subject, "the path holds an empty variable, and so names a folder higher up", "give the variable a value, or guard the rule")
	}
	if strings.ContainsAny(access.Path, "*?") {
		r.Fail(r.Rule.Subject, "the path of "+r.Rule.Section.Name+" cannot hold wildcards", "name each file or folder")
	}
	r.Bool("encrypt", true) // Everything is.
	if v, ok := r.Value("root"); ok {
		r.Fail(v, "root= is not carried out: an admitted peer reads all that the server can", "remove it, and deny what other peers must not read")
	}
	pending := func(v rule.Value) bool { return v.Pending }
	for _, v := range slices.DeleteFunc(slices.Clone(r.Rule.Arguments), pending) {
		for _, word := range strings.FieldsFunc(v.Text, func(c rune) bool { return c == ',' || c == ' ' }) {
			peer, err := share.ParsePeer(word)
			if err != nil {
				r.Fail(v, err.Error(), "use the names or fingerprints of envagent key list, or * for all")
			}
			access.Peers = append(access.Peers, peer)
		}
	}
	if len(access.Peers) == 0 && !slices.ContainsFunc(r.Rule.Arguments, pending) {
		r.Fail(r.Rule.Subject, "this path has no peers", "name them after it, or write * for all that are trusted")
	}
	return access
}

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

// serveReports stores the run records of hosts that have joined this one.
func (s *serving) serveReports() error {
	s.reports = &reports.Store{Dirs: s.dirs}
	s.reports.Receive(s.server, time.Now, s.log)
	settings := reports.Settings{SilentAfter: reports.DefaultSilence}
	settings.Policy, _ = filepath.Abs(s.source.Path()) // If this fails, so has reading the policy.
	if v, ok := s.setting("SilentAfter"); ok {
		var err error
		if settings.SilentAfter, err = units.ParseDuration(v.Text); err != nil || settings.SilentAfter <= 0 {
			s.fail(v.Place, fmt.Sprintf("SilentAfter cannot be %q", v.Text), "give a time with its unit, such as 15m or 3h")
			return nil
		}
	}
	s.background(func(context.Context) {
		peers, err := s.store.All()
		if err == nil {
			err = s.reports.Prune(peers, time.Now())
		}
		if err != nil {
			s.log("warning: " + err.Error())
		}
	})
	if s.checking {
		s.setting("MetricsListen") // Only listening can tell whether it will do.
		return nil
	}
	if err := s.reports.SaveSettings(settings); err != nil {
		s.log("warning: " + err.Error()) // A full disk is no reason to withhold policy.
	}
	return s.serveMetrics(settings.SilentAfter)
}

// serveMetrics has a port of its own, in plain HTTP: Prometheus has no key, and a host's key should not
// show it the other hosts.
func (s *serving) serveMetrics(silentAfter time.Duration) error {
	const connections, timeout = 16, 30 * time.Second
	v, ok := s.setting("MetricsListen")
	if !ok {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", v.Text)
	if err != nil || v.Text == "" {
		if err == nil {
			err = errors.Join(errors.New("it is empty"), listener.Close())
		}
		s.fail(v.Place, "cannot use MetricsListen: "+err.Error(), "give a free ADDRESS:PORT, such as 127.0.0.1:9308")
		return nil
	}
	s.onStop(func() { _ = listener.Close() })
	var oneAtATime sync.Mutex
	revisions := hubRevisions(s.dirs)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		oneAtATime.Lock()
		text, err := s.metrics(revisions, silentAfter)
		oneAtATime.Unlock()
		if err != nil {
			s.log("no metrics: " + err.Error())
			http.Error(w, "the hub cannot read its state; see its log", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, text) // Only the scraper can lose by this.
	})
	server := &http.Server{Handler: routes, ReadTimeout: timeout / 3, WriteTimeout: timeout, MaxHeaderBytes: 16 << 10, ConnState: connlimit.Hook(connections)}
	s.background(func(ctx context.Context) {
		s.log(fmt.Sprintf("metrics are at http://%s/metrics", listener.Addr()))
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log("no more metrics: " + err.Error())
		}
	})
	return nil
}

func (s *serving) metrics(revisions *revision.Store, silentAfter time.Duration) (string, error) {
	hosts, err := s.reports.Hosts(s.store, func(error) {}) // Such a host shows as silent, and envagent fleet says why.
	if err != nil {
		return "", err
	}
	served, err := revisions.Selection()
	return reports.Judge(hosts, served, silentAfter, nil, time.Now()).Metrics() + rolloutMetrics(s.dirs), err
}

// serveRevisions makes the server a hub, if its policy names a repository.
func (s *serving) serveRevisions() error {
	repository, _ := s.setting(revision.RepositorySetting)
	settings, problems := revision.NewSettings(repository, s.list(revision.WindowsSetting))
	if s.problems = append(s.problems, problems...); len(problems) > 0 {
		return nil
	}
	store := hubRevisions(s.dirs)
	if settings.Repository != "" {
		s.revisions, settings.Zone = store, revision.LocalZone()
	}
	if s.checking {
		return nil
	}
	return store.Start(context.Background(), settings, func(message string) { s.log("warning: " + message) })
}
