package notify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

const (
	timeLayout = "Mon 2 Jan 15:04 MST"
	// maxEvidence is how many observables of an incident have their culprits shown, and maxChanges how many changes are.
	maxEvidence, maxChanges = 3, 4
	// lookPatience is how long a notice waits for a look at processes that is under way.
	lookPatience = 5 * time.Second
)

// letter is a notice in words. Every field is plain text. The subject and the lead are what a lock screen shows:
// the host, how bad, what is wrong, since when, and the likely cause.
type letter struct {
	subject, badge, colour, title, lead string
	// facts have their label as their note.
	facts []row
	// runbook is the user's own text.
	runbook string
	rows    []row
	// evidence is laid out in columns.
	evidence []string
	// commands have what they do as their note.
	commands []row
	link     string
}

type row struct{ text, note string }

func (o Origin) compose(ctx context.Context, n alert.Notice) letter {
	l := letter{badge: strings.ToUpper(string(n.Severity)), colour: "#9a5b00", title: n.Headline(), lead: o.lead(n), commands: o.commands(n)}
	if n.Severity == evidence.Critical {
		l.colour = "#b3261e"
	}
	switch n.Kind {
	case incident.Recovered:
		l.badge, l.colour, l.title = endingBadge(n), "#1a6b54", "was "+cmp.Or(n.Title, l.title)
	case incident.Eased:
		l.badge = "NO LONGER CRITICAL"
	case incident.Reminder:
		l.badge = "STILL " + l.badge
	case alert.Daily, alert.Test:
		l.badge, l.colour = strings.ToUpper(string(n.Kind)), "#35588a"
	}
	l.subject = plaintext.Safe(fmt.Sprintf("[%s] %s: %s", o.Host, l.badge, l.title))
	l.rows = o.rows(n)
	if n.Incident == "" {
		return l
	}
	if o.Past != nil {
		l.link = o.Past.Link(n.Incident)
		actions := o.Past.Actions(n.Incident)
		for _, a := range actions[max(0, len(actions)-maxChanges):] {
			l.facts = append(l.facts, row{plaintext.Safe(a.Time.In(o.Zone).Format("15:04") + " " + a.Text(o.Zone)), "The agent"})
		}
	}
	if n.Kind != incident.Recovered {
		o.explain(ctx, n, &l)
	}
	return l
}

// rows give each observable once. What is simply over is a count.
func (o Origin) rows(n alert.Notice) (rows []row) {
	over := 0
	for i, c := range evidence.Distinct(n.Concerns) {
		if c.Ending == evidence.Back && i > 0 {
			over++
		} else {
			rows = append(rows, row{c.Headline(), note(c)})
		}
	}
	for _, e := range n.Entries {
		rows = append(rows, row{e.Text, e.Time.In(o.Zone).Format(timeLayout)})
	}
	if n.More > 0 {
		rows = append(rows, row{text: fmt.Sprintf("and %d more", n.More)})
	}
	if over > 0 {
		rows = append(rows, row{text: fmt.Sprintf("%d more back to normal", over)})
	}
	return rows
}

// explain adds the likely cause, the time left, what changed before, how it went last time, and the runbook.
func (o Origin) explain(ctx context.Context, n alert.Notice, l *letter) {
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	lasting := slices.DeleteFunc(slices.Clone(n.Concerns), func(c evidence.Concern) bool { return c.Ending != "" })
	culprit := ""
	for i, c := range evidence.Distinct(lasting) {
		if l.runbook == "" && o.Runbook != nil {
			l.runbook = o.Runbook(c.Subject())
		}
		if o.Past == nil || c.Episode == "" || len(l.evidence) == maxEvidence {
			continue
		}
		if e := o.Past.Episode(ctx, c.Episode); e != nil && e.Explained() {
			if l.evidence = append(l.evidence, "Behind "+c.Name+":\n\n"+e.Evidence()); i == 0 {
				culprit = e.Culprit()
			}
		}
	}
	if cause := slices.DeleteFunc([]string{n.Summary, culprit}, func(part string) bool { return part == "" }); len(cause) > 0 {
		l.lead += " Likely cause: " + strings.Join(cause, "; behind it: ") + "."
	}
	for _, c := range lasting {
		if c.Cause == evidence.Forecast {
			left := time.Duration(c.TimeLeft * float64(time.Second))
			l.facts = append(l.facts, row{fmt.Sprintf("about %s for %s, until %s", evidence.Roughly(left), c.Name, n.Time.Add(left).In(o.Zone).Format(timeLayout)), "Time left"})
		}
	}
	if o.Past == nil {
		return
	}
	changes := o.Past.Changes(ctx, n.Start.Add(-repairs.Shortly), n.Start)
	for _, change := range changes[max(0, len(changes)-maxChanges):] {
		l.facts = append(l.facts, row{change.Text + ", at " + change.Time.In(o.Zone).Format("15:04"), "Just before"})
	}
	if earlier := o.Past.Earlier(n.Incident); len(earlier) > 0 {
		text := o.precedent(earlier)
		if name, ok := evidence.ObservableOf(n.Incident); ok && len(lasting) > 0 && lasting[0].Name != name { // Another leads by now.
			text = name + ", " + text
		}
		l.facts = append(l.facts, row{text, "Seen before"})
	}
}

// precedent says how often it has happened, and how the last time ended.
func (o Origin) precedent(earlier []evidence.Incident) string {
	last, times := earlier[len(earlier)-1], fmt.Sprintf("%d times, last", len(earlier))
	if len(earlier) == 1 {
		times = "once,"
	}
	ending := "goes on"
	if !last.End.IsZero() && len(last.Concerns) > 0 {
		how := map[evidence.Ending]string{evidence.Accepted: "became the new normal", evidence.Gone: "was no longer measured"}
		ending = cmp.Or(how[last.Concerns[0].Ending], "was back to normal") + " after " + evidence.Roughly(last.Duration())
	}
	return fmt.Sprintf("%s on %s, and that %s", times, last.Start.In(o.Zone).Format(timeLayout), ending)
}

// endingBadge says RECOVERED only if everything is really back.
func endingBadge(n alert.Notice) string {
	badge := "RECOVERED"
	for _, c := range n.Concerns {
		switch c.Ending {
		case evidence.Accepted:
			return "NEW NORMAL"
		case evidence.Gone:
			badge = "NO LONGER MEASURED"
		}
	}
	return badge
}

func (o Origin) lead(n alert.Notice) string {
	start, age := n.Start.In(o.Zone).Format(timeLayout), units.FormatDuration(n.Time.Sub(n.Start).Abs().Round(time.Second))
	switch n.Kind {
	case alert.Daily:
		return "These were rare on " + o.Host + ", but did not trouble the host as a whole, or were a repeat of last week."
	case alert.Held:
		return "These alerts from " + o.Host + " were held back by the hourly cap or a full outbox."
	case alert.Test:
		return "This is a test from " + o.Host + ", with invented values. Real alerts come the same way."
	case incident.Opened:
		return "Since " + start + "."
	case incident.Recovered:
		return fmt.Sprintf("It began at %s, and is closed after %s.", start, age)
	case incident.Eased:
		return "Since " + start + ". It goes on as a warning, since its limits are now kept or no longer measured."
	case incident.Reminder:
		return fmt.Sprintf("Since %s, for %s now.", start, age)
	}
	return "Since " + start + ", and now worse."
}

func note(c evidence.Concern) string {
	value := units.Format(c.Value, c.Unit)
	switch {
	case c.Ending == evidence.Gone:
		return "It is no longer measured, so nothing shows that it recovered."
	case c.Ending == evidence.Accepted:
		return "It has not come back. It is at " + value + ", which is now accepted as normal."
	case c.Ending == evidence.Back && c.Cause == evidence.DeadSensor:
		return "It works again."
	case c.Ending == evidence.Back:
		return "It is back, at " + value + "."
	case c.Cause == evidence.DeadSensor:
		return c.Reason
	case c.Unread:
		return "There is no reading now. The last was " + value + "."
	case c.Cause == evidence.Limit && c.Within():
		return "Now " + value + ", which is within the limit."
	case c.Cause == evidence.Limit, c.Cause == evidence.Forecast:
		return "Now " + value + "."
	}
	return "Now " + value + ". At its worst: " + c.Reason
}

func (o Origin) commands(n alert.Notice) []row {
	list := []row{{o.Command + " status", "everything, now against normal"}}
	if n.Incident != "" && n.Kind != alert.Test {
		list = append(list, row{o.Command + " show " + n.Incident, "why, and who is behind it"})
	}
	if n.Incident != "" && n.Kind != incident.Recovered && n.Kind != alert.Test {
		list = append(list, row{o.Command + " ack " + n.Incident, "no more reminders"})
	}
	return list
}
