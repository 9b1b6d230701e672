package fleet

import (
	"slices"
	"strings"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/share"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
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
