package notify

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

const timeLayout = "Mon 2 Jan 15:04 MST"

// letter is a notice in words. Every field is plain text.
type letter struct {
	subject, badge, colour, title, lead string
	rows                                []row
	// evidence is laid out in columns.
	evidence []string
	// commands have what they do as their note.
	commands []row
}

type row struct{ text, note string }

func compose(n alert.Notice, o Origin, culprits []string) letter {
	l := letter{badge: strings.ToUpper(string(n.Severity)), colour: "#9a5b00", title: n.Headline(), lead: lead(n, o), evidence: culprits}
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
	if n.Summary != "" && n.Kind != incident.Recovered {
		l.lead += " Likely cause: " + n.Summary + "."
	}
	l.subject = plaintext.Safe(fmt.Sprintf("[%s] %s: %s", o.Host, l.badge, l.title))
	for _, c := range n.Concerns {
		l.rows = append(l.rows, row{c.Headline(), note(c)})
	}
	for _, e := range n.Entries {
		l.rows = append(l.rows, row{e.Text, e.Time.In(o.Zone).Format(timeLayout)})
	}
	if n.More > 0 {
		l.rows = append(l.rows, row{text: fmt.Sprintf("and %d more", n.More)})
	}
	l.commands = commands(n, o)
	return l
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

func lead(n alert.Notice, o Origin) string {
	start, age := n.Start.In(o.Zone).Format(timeLayout), units.FormatDuration(n.Time.Sub(n.Start).Abs().Round(time.Second))
	switch n.Kind {
	case alert.Daily:
		return "These were rare on " + o.Host + ", but too brief or slight for a mail of their own, or a repeat of last week."
	case alert.Held:
		return "These alerts from " + o.Host + " were held back by the hourly cap or a full outbox."
	case alert.Test:
		return "This is a test from " + o.Host + ", with invented values. Real alerts come the same way."
	case incident.Opened:
		return fmt.Sprintf("This began on %s at %s.", o.Host, start)
	case incident.Recovered:
		return fmt.Sprintf("The incident that began on %s at %s is closed after %s.", o.Host, start, age)
	case incident.Eased:
		return fmt.Sprintf("The incident that began on %s at %s goes on as a warning, since its limits are now kept or no longer measured.", o.Host, start)
	case incident.Reminder:
		return fmt.Sprintf("This began on %s at %s, and has lasted %s.", o.Host, start, age)
	}
	return fmt.Sprintf("The incident that began on %s at %s has got worse.", o.Host, start)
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

func commands(n alert.Notice, o Origin) []row {
	list := []row{{o.Command + " status", "everything, now against normal"}}
	if len(n.Concerns) > 0 && n.Concerns[0].Cause != evidence.DeadSensor {
		list = append(list, row{o.Command + " show " + n.Concerns[0].Name, "why, and who is behind it"})
	}
	if n.Incident != "" && n.Kind != incident.Recovered && n.Kind != alert.Test {
		list = append(list, row{o.Command + " ack " + n.Incident, "no more reminders"})
	}
	return list
}

func (l letter) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n", l.lead)
	for _, r := range l.rows {
		fmt.Fprintf(&b, "* %s\n  %s\n", plaintext.Safe(r.text), plaintext.Safe(r.note))
	}
	for _, block := range l.evidence {
		fmt.Fprintf(&b, "\n%s\n", block)
	}
	b.WriteString("\nTo look further:\n")
	for _, r := range l.commands {
		fmt.Fprintf(&b, "  %s  # %s\n", r.text, r.note)
	}
	return plaintext.SafeLines(b.String())
}

// page writes HTML in which every argument is escaped. html/template would do the same, but its
// reflection keeps the linker from dropping unused methods, and the daemon must stay small.
type page struct{ bytes.Buffer }

func (p *page) add(markup string, texts ...string) {
	arguments := make([]any, len(texts))
	for i, text := range texts {
		arguments[i] = html.EscapeString(plaintext.SafeLines(text))
	}
	fmt.Fprintf(p, markup+"\n", arguments...)
}

// html has its styles inline, since mail readers drop style sheets. image names the graph, if there is one.
func (l letter) html(image string) string {
	const mono = "font:12px/1.45 ui-monospace,Menlo,Consolas,monospace;background:#f4f5f7;padding:10px 12px;margin:8px 0;overflow-x:auto"
	var p page
	p.add(`<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>%s</title></head>`, l.subject)
	p.add(`<body style="margin:0;padding:16px;background:#fff;color:#1c2128;font:15px/1.45 system-ui,sans-serif"><div style="max-width:640px">`)
	p.add(`<div style="border-left:5px solid %s;padding-left:12px"><b style="color:%s;font-size:13px">%s</b><h1 style="font-size:19px;margin:0">%s</h1></div><p>%s</p>`,
		l.colour, l.colour, l.badge, l.title, l.lead)
	if image != "" {
		p.add(`<img src="cid:%s" width="640" style="max-width:100%%;height:auto" alt="Recent history against its normal band">`, image)
	}
	for _, r := range l.rows {
		p.add(`<div style="border-top:1px solid #dde1e6;padding:7px 0"><b>%s</b><br><span style="color:#545d68;font-size:14px">%s</span></div>`, r.text, r.note)
	}
	for _, block := range l.evidence {
		p.add(`<pre style="%s">%s</pre>`, mono, block)
	}
	p.add(`<h2 style="font-size:15px;margin:16px 0 0">To look further</h2><div style="%s">`, mono)
	for _, r := range l.commands {
		p.add(`<div>%s <span style="color:#545d68"># %s</span></div>`, r.text, r.note)
	}
	p.add(`</div></div></body></html>`)
	return p.String()
}
