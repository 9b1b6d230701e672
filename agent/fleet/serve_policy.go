package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/internal/text/suggest"
)

// noServerPolicy stands in for a default file that does not exist.
const noServerPolicy = "control: # There is no such file.\n"

// loadServerPolicy takes the files from snapshot, unless that is nil.
func loadServerPolicy(path string, snapshot map[string]string) (*policy.Source, error) {
	if path == "" {
		path, _ = filepath.Abs(filepath.Join(filepath.Dir(policy.DefaultPath()), policy.ServerName))
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			snapshot = map[string]string{path: noServerPolicy}
		}
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, policy.ServerName)
	}
	src, problems, err := policy.Load(path, policy.LoadOptions{Snapshot: snapshot})
	if err != nil {
		return nil, badRequest(err)
	}
	if err := refusalOf(src, problems); err != nil {
		return nil, err
	}
	return src, nil
}

// reloadNews says what a reload has put in force.
func reloadNews(src *policy.Source) string {
	if src.Files()[src.Path()] == noServerPolicy {
		return "there is no " + src.Path() + ", so the defaults apply: nothing is shared, and nobody may poke"
	}
	return "reloaded " + src.Path()
}

// refusalOf is nil unless a problem is more than a warning.
func refusalOf(src *policy.Source, problems []rule.Problem) error {
	var errs []error
	for _, mistake := range src.Mistakes(problems) {
		if !mistake.Warning {
			errs = append(errs, errors.New(mistake.String()))
		}
	}
	return badRequest(errors.Join(errs...))
}

func (s *serving) evaluate(ctx context.Context, o ServeOptions) error {
	now := time.Now()
	world := engine.Surroundings{
		Dirs: o.Dirs, Policy: s.source.Path(), Defined: o.Defined, Negated: o.Negated, Started: now, Warn: o.Log,
	}.Observe(now)
	world.Env.Serving = true
	if s.problems = policy.Check(s.source, world.Env); !policy.HasErrors(s.problems) {
		var later []rule.Problem
		s.scope, later = policy.Evaluate(ctx, s.source, world.Env)
		s.problems = append(s.problems, later...)
	}
	return refusalOf(s.source, s.problems)
}

// setting returns a variable of control, in any letter case. Names that are nearly it draw a warning.
func (s *serving) setting(name string) (rule.Value, bool) {
	s.asked = append(s.asked, name)
	if v, ok := s.scope.Setting(name); !v.Pending {
		return v, ok
	}
	return rule.Value{}, false
}

// list is setting for all the members.
func (s *serving) list(name string) []rule.Value {
	s.asked = append(s.asked, name)
	return slices.DeleteFunc(slices.Clone(s.scope.List(name)), func(v rule.Value) bool { return v.Pending })
}

// fail records a mistake in the policy, which keeps the server from starting.
func (s *serving) fail(place rule.Place, problem, remedy string) {
	s.problems = append(s.problems, rule.Problem{Place: place, Problem: problem, Remedy: remedy})
}

// number returns a setting that is a whole number from low to high.
func (s *serving) number(name string, fallback, low, high int) int {
	v, ok := s.setting(name)
	if !ok {
		return fallback
	}
	n, err := strconv.Atoi(v.Text)
	if err != nil || n < low || n > high {
		s.fail(v.Place, fmt.Sprintf("%s cannot be %q", name, v.Text), fmt.Sprintf("give a whole number from %d to %d", low, high))
		return fallback
	}
	return n
}

func (s *serving) limitConnections() error {
	limits := &s.server.Limits
	limits.Connections = s.number("MaxConnections", limits.Connections, 2, 100_000)
	limits.PerKey = min(limits.PerKey, limits.Connections/2)
	return nil
}

func (s *serving) address(listen, previous string) (string, error) {
	bind, _ := s.setting("BindToInterface")
	host, port := bind.Text, strconv.Itoa(s.number("Port", identity.DefaultPort, 0, 65535))
	if listen != "" {
		var err error
		if host, port, err = net.SplitHostPort(listen); err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			return "", badRequest(fmt.Errorf("cannot listen on %q; write ADDRESS:PORT or :PORT, as in 192.0.2.1:%d", listen, identity.DefaultPort))
		}
	}
	if _, last, err := net.SplitHostPort(previous); err == nil && port == "0" {
		port = last
	}
	return net.JoinHostPort(host, port), nil
}

// finishChecks logs the policy's warnings, and returns its errors.
func (s *serving) finishChecks() error {
	assigned := s.scope.Assigned()
	for _, name := range slices.Sorted(maps.Keys(assigned)) {
		meant := suggest.Nearest(name, s.asked)
		remedy := cfservdRemedy(name)
		switch distance := suggest.Distance(name, meant); {
		case distance == 0:
			continue
		case remedy == "" && distance <= min(2, len(meant)/5):
			remedy = "did you mean " + meant + "?"
		case remedy == "":
			continue
		}
		s.problems = append(s.problems, rule.Problem{Place: assigned[name], Problem: name + " has no effect as a setting", Remedy: remedy, Warning: true})
	}
	slices.SortStableFunc(s.problems, func(a, b rule.Problem) int {
		return cmp.Or(cmp.Compare(a.Place.File, b.Place.File), cmp.Compare(a.Place.Line, b.Place.Line))
	})
	var told []rule.Problem
	for _, p := range s.problems {
		if p.Warning && !slices.Contains(told, p) {
			told = append(told, p)
			s.log(fmt.Sprintf("%s: warning: %s; %s", p.Place, p.Problem, p.Remedy))
		}
	}
	return refusalOf(s.source, s.problems)
}

// cfservdRemedy is empty unless the name is a setting of cfservd that is not carried out.
func cfservdRemedy(name string) string {
	switch strings.ToLower(name) {
	case "trustkeysfrom", "dynamicaddresses":
		return "no key is trusted on first use: enrol hosts with envagent key token and envagent join"
	case "allowconnectionsfrom", "denyconnectionsfrom", "allowusers", "skipverify", "hostnamekeys":
		return "peers are known by their keys alone: use admit and deny, or a firewall"
	case "cfruncommand", "autoexeccommand", "autoexecinterval":
		return "a server runs nothing but this host's own policy: name who may ask for that in PokePeers"
	case "allowmultipleconnectionsfrom", "multipleconnections", "denybadclocks", "logallconnections", "logencryptedtransfers", "checksumdatabase":
		return "remove it"
	}
	return ""
}
