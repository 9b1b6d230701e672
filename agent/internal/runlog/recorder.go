package runlog

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/runlog/report"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statefile"
)

const openFindingsPrefix = "standing-"

// Recorder follows one run. Trouble with recording never stops the run.
type Recorder struct {
	Log Log
	// Run is the report that the engine is filling.
	Run *report.Run
	// Off is for a run that must write nothing.
	Off              bool
	Defined, Negated []string
	LastGood         bool
	Warn             func(message string)

	// command is empty for a run of a policy. Otherwise previous is the latest that was.
	command  string
	previous Record
	source   *policy.Source
	revision Revision
	served   revision.Stamp
	builder  findingBuilder
	draft    *draft
	// troubled is true once the draft has failed. The record may yet be stored.
	troubled bool
	begun    []Finding
	// published is when the daemon was last told of begun.
	published time.Time
}

// Use names the policy that is about to run, or with nil says that there is none.
func (c *Recorder) Use(source *policy.Source) {
	c.source, c.revision = source, Revision{}
	if source != nil && !c.Off { // Read now, since another run may fetch a newer revision before this one ends.
		c.served, _ = revision.ReadStamp(filepath.Dir(source.Path()))
	}
}

// ByCommand says that the run is no policy's. Its record carries on what the latest one knew.
func (c *Recorder) ByCommand(command string, latest Record) {
	c.command, c.previous, c.revision, c.Run.Policy = command, latest, latest.Revision, latest.Policy
}

// Begin notes a change before it is made, so that it is known even if it ends the agent. slow is
// true if it may take long, or disturb the host while it lasts.
func (c *Recorder) Begin(rule *report.Rule, step report.Step, slow bool) {
	if c.Off || c.troubled || !changesHost(rule, step) || rule.Omitted > 0 || c.draft != nil && c.draft.bytes >= maxDraft {
		return
	}
	var err error
	if c.draft == nil {
		c.draft, err = c.Log.newDraft()
		c.builder.home = safefs.Resolved(c.Log.folder())
	}
	r := c.record(Running, step.Time)
	r.Repairs = []Finding{c.builder.finding(rule, step)}
	c.begun = append(c.begun, r.Repairs[0])
	if err == nil {
		err = c.draft.add(r)
	}
	if c.troubled = err != nil; c.troubled {
		return // End tells of trouble that lasts.
	}
	if slow || step.Time.Sub(c.published).Abs() >= time.Second {
		c.published, r.Repairs = step.Time, c.begun
		if unlock, err := c.Log.lock(); err == nil {
			_ = c.Log.publish(r) // End publishes again, and tells of trouble.
			unlock()
		}
	}
}

// Mistake is why a policy, or its update.conf, was refused.
type Mistake struct {
	File    string
	Line    int
	Problem string
}

// End stores the run.
func (c *Recorder) End(ending Ending, mistakes []Mistake, now time.Time) {
	if c.Off {
		return
	}
	r := c.record(ending, now)
	r.Counts = Counts(c.Run.Counts)
	r.Repairs, r.Wrong = (&findingBuilder{home: safefs.Resolved(c.Log.folder())}).findings(c.Run)
	told := map[string]bool{}
	for _, m := range mistakes {
		if file := absolute(m.File); !told[file] {
			told[file] = true
			r.Wrong = append(r.Wrong, Finding{
				Time: r.Started, Rule: policySection, Section: policySection, File: file, Line: m.Line, Object: file, Error: text(m.Problem),
			})
		}
	}
	if err := c.store(r); err != nil {
		c.Warn("this run is not in the history: " + err.Error())
	}
}

func (c *Recorder) record(ending Ending, now time.Time) Record {
	if c.source != nil && c.revision.Hash == "" {
		c.revision = revisionOf(c.source.Path(), c.source.Files(), c.served)
	}
	return Record{
		Started: instant(c.Run.Started), Seconds: now.Sub(c.Run.Started).Round(time.Millisecond).Seconds(),
		Policy: absolute(c.Run.Policy), Revision: c.revision, Command: c.command, LastGood: c.LastGood, Defined: c.Defined, Negated: c.Negated,
		Order: c.Run.Order, Seed: c.Run.Seed, Dry: c.Run.Dry, Paused: c.Run.Paused, PauseReason: c.Run.PauseReason, Ending: ending,
	}
}

func (c *Recorder) store(r Record) error {
	unlock, err := c.Log.lock()
	if err != nil {
		return err
	}
	defer unlock()
	c.complain("earlier runs may be missing from the history", c.Log.checkEnd())
	c.complain("a killed run is not in the history", c.Log.adoptKilled())
	if len(r.Repairs) > 0 {
		c.complain("envd is not told of these repairs", c.Log.publish(r))
	}
	file := c.Log.openFindingsFile(r.Policy)
	s, err := file.Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.Warn(fmt.Sprintf("%v, so what is wrong is dated from this run", err))
	}
	writable := !errors.Is(err, statefile.ErrNewer) && c.command == ""
	if c.command == "" {
		s.advance(&r, c.Run.Rules)
	} else {
		r.Wrong = c.previous.Wrong
		r.trim()
	}
	err = c.Log.append(r)
	// After a fault that may pass, such as a full disk, the draft stays for a later run to store.
	if c.draft != nil && (err == nil || errors.Is(err, statefile.ErrNewer)) {
		c.complain("this run's notes are left behind", c.draft.discard())
	}
	if err == nil && writable {
		c.complain("the next run will not know what this one found", file.Replace(s))
	}
	return err
}

func (c *Recorder) complain(consequence string, err error) {
	if err != nil {
		c.Warn(consequence + ": " + err.Error())
	}
}

func (l Log) openFindingsFile(path string) state.File[openFindings] {
	name := filepath.Join(filepath.Base(l.folder()), openFindingsPrefix+state.PolicyID(path)+".json")
	return state.File[openFindings]{Dirs: l.Dirs, Name: name, Version: 1, MaxBytes: maxFile}
}
