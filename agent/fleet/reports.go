// Package fleet has the commands that join hosts to a hub: keys, the server, pokes, revisions, rollouts and reports.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"homeostat/agent"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/schedule"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/mail"
	"homeostat/internal/state/statedir"
)

// HostsOptions say which of a hub's hosts to look at. Looking writes nothing, and needs no running server.
type HostsOptions struct {
	Dirs statedir.Dirs
	// Hosts, unless empty, is an expression of the classes that hosts reported, and of their names.
	Hosts string
	// Warn is told of reports that cannot be read, and of classes in Hosts that no host has.
	Warn func(message string)
}

// HostsReport is how a hub's hosts stand.
type HostsReport struct {
	reports.Overview
	dirs statedir.Dirs
}

// Metrics is the report for Prometheus, with the state of the latest rollout.
func (r *HostsReport) Metrics() string { return r.Overview.Metrics() + rolloutMetrics(r.dirs) }

// WrongReport is which hosts had something wrong, and for how long.
type WrongReport struct{ reports.Wrongs }

// DigestReport is what hosts would change or have wrong, grouped across them.
type DigestReport struct {
	reports.Digest
	// MailedTo are the addresses that it reached.
	MailedTo []string `json:"mailed_to,omitempty"`
}

// Hosts judges the hosts. Unless states is empty, it keeps those in any of them, such as "failing".
func Hosts(o HostsOptions, states []string) (*HostsReport, error) {
	var only []reports.Condition
	for _, state := range states {
		if only = append(only, reports.Condition(state)); !slices.Contains(reports.Conditions(), reports.Condition(state)) {
			return nil, badRequest(fmt.Errorf("%q is not a state; choose from %v", state, reports.Conditions()))
		}
	}
	v, err := o.open()
	if err != nil {
		return nil, err
	}
	overview, err := v.judge(only)
	return &HostsReport{overview, o.Dirs}, err
}

// Wrong finds the failure periods of a path, or with "" of everything. Zero times set no limit.
func Wrong(o HostsOptions, path string, since, until time.Time) (*WrongReport, error) {
	v, err := o.open()
	if err != nil {
		return nil, err
	}
	return &WrongReport{v.reports.Wrong(v.hosts, runlog.Question{Since: since, Until: until, Paths: remotePaths(path)}, o.warn)}, nil
}

// Digest makes the digest. With send, it mails it by the settings in the server's file, unless it
// is Quiet. If only the mail fails, it returns both the digest and the error.
func Digest(ctx context.Context, o HostsOptions, send bool) (*DigestReport, error) {
	v, err := o.open()
	if err != nil {
		return nil, err
	}
	overview, err := v.judge(nil)
	if err != nil {
		return nil, err
	}
	report := &DigestReport{Digest: v.reports.Digest(v.hosts, overview, o.warn)}
	if !send {
		return report, nil
	}
	settings, err := v.mailSettings(ctx)
	if err != nil {
		return nil, err
	}
	if !report.Quiet() {
		report.MailedTo, err = schedule.SendMail(ctx, settings, mail.Message{
			To: settings.To, Subject: report.Subject(), Text: report.Text(), Date: overview.Time, ID: fmt.Sprintf("digest.%d", overview.Time.UnixNano()),
		})
	}
	return report, err
}

// fleetView is the hosts that some HostsOptions select.
type fleetView struct {
	HostsOptions
	reports  *reports.Store
	settings reports.Settings
	hosts    []reports.Host
}

func (o HostsOptions) warn(err error) { o.Warn(err.Error()) }

func (o HostsOptions) open() (v fleetView, err error) {
	var expr *classexpr.Expr
	if o.Hosts != "" {
		if expr, err = classexpr.Parse(o.Hosts); err != nil {
			return v, badRequest(classexpr.PointAt(o.Hosts, err))
		}
	}
	v = fleetView{HostsOptions: o, reports: &reports.Store{Dirs: o.Dirs}}
	if v.settings, err = v.reports.Settings(); err != nil {
		return v, err
	}
	if v.hosts, err = v.reports.Hosts(identity.Open(o.Dirs), o.warn); expr != nil {
		for _, doubt := range reports.Unreported(v.hosts, expr) {
			o.warn(errors.New(doubt))
		}
		v.hosts = reports.Select(v.hosts, expr)
	}
	return v, err
}

func (v fleetView) judge(only []reports.Condition) (reports.Overview, error) {
	served, err := hubRevisions(v.Dirs).Selection()
	return reports.Judge(v.hosts, served, v.settings.SilentAfter, only, time.Now()), err
}

func (v fleetView) mailSettings(ctx context.Context) (mail.Settings, error) {
	const remedy = "add smtpserver = ( localhost ) and EmailTo = ( ops@example.org ) to the control section of "
	src, err := loadServerPolicy(v.settings.Policy, nil)
	if err != nil {
		return mail.Settings{}, fmt.Errorf("%w; to mail the digest, %s that file", err, remedy)
	}
	s := &serving{source: src}
	if err := s.evaluate(ctx, ServeOptions{Dirs: v.Dirs, Log: v.Warn}); err != nil {
		return mail.Settings{}, err
	}
	settings, problems := schedule.MailSettings(s.scope.List, hostclass.Local().Name)
	if len(problems) > 0 {
		return settings, refusalOf(src, []rule.Problem{{Place: problems[0].Place, Problem: problems[0].Problem, Remedy: problems[0].Remedy}})
	}
	if !settings.Configured() {
		return settings, badRequest(errors.New("there is nowhere to mail the digest; " + remedy + v.settings.Policy))
	}
	return settings, nil
}

// remotePaths gives the forms of a path of another host, for which this one's links and working folder mean nothing.
func remotePaths(path string) []string {
	if path == "" {
		return nil
	}
	return []string{path, filepath.Clean(path)}
}

// History is agent.History, from the records that a host has sent to this hub.
func History(name string, o agent.HistoryOptions) (*agent.HistoryReport, error) {
	host, err := identity.Open(o.Dirs).Find(name)
	if err != nil {
		return nil, badRequest(err)
	}
	question := runlog.Question{Since: o.Since, Until: o.Until, Paths: remotePaths(o.Path)}
	answer, err := runlog.Ask(question, func(visit func(runlog.Record)) error {
		return (&reports.Store{Dirs: o.Dirs}).Records(host.Fingerprint, visit)
	})
	if err != nil && !answer.Oldest.IsZero() {
		o.Warn(err.Error())
		err = nil
	}
	return &agent.HistoryReport{Answer: *answer}, err
}
