package rollout

import (
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/fleet/revision"
)

// moment is the hub's side of things at one look.
type moment struct {
	now time.Time
	// awake is since when the hub has been listening. No host is blamed for the time before.
	awake       time.Time
	windows     revision.Windows
	hosts       []Host
	silentAfter time.Duration
	fleet       Fleet
}

// advance takes in what hosts have reported, and makes at most one change to Want.
func (r *Rollout) advance(m moment) {
	if r.Active() && r.Given {
		r.weigh(m)
	}
	if r.Active() && !r.Given && r.At > 0 {
		r.lookBack(m)
	}
	if r.State == Running && !r.Given {
		r.give(m)
	}
}

// lookBack keeps the hosts of the last step in view until the next begins, which may be days later.
// If it would no longer pass, it is the present step again. What the next step would hold against
// them also fails now, before more hosts have the revision.
func (r *Rollout) lookBack(m moment) {
	if worst, _ := r.examine(r.Steps[r.At-1], r.Earlier, m); worst != passed {
		r.At, r.Given, r.Watched, r.Earlier, r.Delay = r.At-1, true, r.Earlier, nil, ""
		r.weigh(m)
		return
	}
	step := r.step()
	for _, h := range r.judges(matching(m.hosts, step.Hosts)) {
		if t := r.Touched[h.Name]; t.Commit == step.Commit {
			if anomaly := newAnomaly(step, h, t.Arrived); anomaly != "" {
				r.fail(h.Name+": "+anomaly, m.now)
				return
			}
		}
	}
}

// judges are those of the present step's hosts that decide it.
func (r *Rollout) judges(hosts []Host) []Host {
	return slices.DeleteFunc(matching(hosts, r.step().WaitFor), func(h Host) bool { return slices.Contains(r.Excused, h.Name) })
}

// give begins a step, once its hosts' daemons can watch and a window is open.
func (r *Rollout) give(m moment) {
	step := r.step()
	hosts := matching(m.hosts, step.Hosts)
	judges := r.judges(hosts)
	if len(judges) == 0 {
		r.become(Halted, r.stepName()+" has no host left to wait for", m.now)
		return
	}
	if !r.ready(judges, m) {
		return
	}
	if closed := m.windows.Refusal(m.now); closed != nil && !r.Force {
		r.Delay = "a maintenance window"
		if next, ok := m.windows.Next(m.now); ok {
			r.Delay += ", which opens at " + next.Format("2006-01-02 15:04")
		}
		return
	}

	want := r.Want.With(step.Commit, names(hosts)...)
	if step.Hosts == everyHost {
		want = r.Want.Everywhere(step.Commit)
	}
	r.serve(want, revision.Why{Reason: r.stepName() + ", for " + r.By})
	r.Given, r.Since, r.Watched, r.Earlier = true, m.now, nil, nil
	for _, h := range judges {
		p := Progress{Host: h.Name, Seen: latest(h)}
		if earlier := r.Touched[h.Name]; earlier.Commit == step.Commit {
			p.Arrived = earlier.Arrived
		}
		_, p.Waiting = p.judge(step, h, false)
		r.Watched = append(r.Watched, p)
	}
	r.touch(hosts, step.Commit)
	r.note(m.now, fmt.Sprintf("%s: %s goes to %s", r.stepName(), step.label(), some(names(hosts))))
}

// ready keeps a revision from hosts on which nobody would see its harm. A report from before the
// step may be out of date, so only a later one halts it.
func (r *Rollout) ready(judges []Host, m moment) bool {
	r.Watched, r.Delay = nil, ""
	halt := ""
	for _, h := range judges {
		blind := blindness(r.step(), h, h.State.Daemon.Sampled)
		if blind == "" {
			continue
		}
		r.Watched = append(r.Watched, Progress{Host: h.Name, Seen: latest(h), Waiting: "at its last report, " + blind})
		if halt == "" && (h.Heard.After(r.Since) || r.silent(r.step(), h, m)) {
			halt = h.Name + ": " + blind
		}
	}
	if halt != "" {
		r.become(Halted, r.stepName()+" cannot begin: "+halt, m.now)
	}
	return len(r.Watched) == 0
}

func (r *Rollout) touch(hosts []Host, commit string) {
	if r.Touched == nil {
		r.Touched = map[string]Touch{}
	}
	for _, h := range hosts {
		t, again := r.Touched[h.Name]
		if !again {
			t.Before = latest(h)
		}
		if t.Commit != commit {
			t.Commit, t.Arrived = commit, time.Time{}
		}
		r.Touched[h.Name] = t
	}
}

// waited is how long the present step has had, with the hub listening.
func (r *Rollout) waited(m moment) time.Duration { return min(m.now.Sub(r.Since), m.now.Sub(m.awake)) }

// stale is true if a host's last report is too old to tell how it is now.
func stale(step Step, h Host, m moment) bool {
	return m.now.Sub(h.Heard).Abs() > min(m.silentAfter, step.Timeout)
}

// silent is stale, once the host has had as long to report.
func (r *Rollout) silent(step Step, h Host, m moment) bool {
	return stale(step, h, m) && r.waited(m) > min(m.silentAfter, step.Timeout)
}

// examine judges each host of a step, and returns the worst finding.
func (r *Rollout) examine(step Step, watched []Progress, m moment) (worst finding, reason string) {
	known := byName(m.hosts)
	for i := range watched {
		p := &watched[i]
		h, present := known[p.Host]
		if present {
			p.catchUp(h, m.fleet, step.Commit)
		}
		found, why := p.judge(step, h, r.waited(m) > step.Timeout)
		switch {
		case found == failing:
		case !present:
			found, why = halting, "the hub no longer knows it"
		case r.silent(step, h, m):
			found, why = halting, "it is silent: its last report was at "+h.Heard.UTC().Format(time.RFC3339)
		case found == passed && stale(step, h, m):
			found, why = waiting, "it has not reported since "+h.Heard.UTC().Format(time.RFC3339)
		}
		p.Passed, p.Waiting = p.Passed && found != halting, why
		if found > worst {
			worst, reason = found, p.Host+": "+why
		}
	}
	return worst, reason
}

// weigh acts on the worst finding of the present step.
func (r *Rollout) weigh(m moment) {
	worst, reason := r.examine(r.step(), r.Watched, m)
	switch {
	case worst == failing:
		r.fail(reason, m.now)
	case r.State == Halted:
	case worst == halting:
		r.become(Halted, r.stepName()+": "+reason, m.now)
	case worst == passed:
		r.pass(m.now)
	}
}

func (r *Rollout) pass(now time.Time) {
	for _, p := range r.Watched {
		if t, ok := r.Touched[p.Host]; ok {
			t.Arrived = p.Arrived
			r.Touched[p.Host] = t
		}
	}
	r.note(now, r.stepName()+" passed")
	switch last := r.step(); {
	case r.At+1 < len(r.Steps):
		r.At, r.Given, r.Since, r.Watched, r.Earlier = r.At+1, false, now, nil, r.Watched
	case r.Want.Live == last.Commit:
		r.become(Done, last.label()+" is live", now)
	default:
		r.become(Done, fmt.Sprintf("its hosts keep %s, but others still get %s; envagent fleet switch %s makes it live",
			last.label(), revision.Short(r.Want.Live), revision.Short(last.Commit)), now)
	}
}
