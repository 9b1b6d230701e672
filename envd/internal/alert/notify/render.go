package notify

import (
	"bytes"
	"fmt"
	"html"
	"strings"

	"homeostat/internal/text/plaintext"
)

// opening is the lead, the facts and the runbook. clean is applied to all but the user's own words.
func (l letter) opening(clean func(string) string) string {
	text := clean(plaintext.Safe(l.lead)) + "\n"
	for _, r := range l.facts {
		text += clean(plaintext.Safe(r.note+": "+r.text)) + "\n"
	}
	if l.runbook != "" {
		text += "Runbook: " + plaintext.SafeLines(l.runbook) + "\n"
	}
	return text
}

// brief is for chat, where columns do not line up and space is short.
func (l letter) brief(clean func(string) string) string {
	const mostRows = 5
	text := l.opening(clean)
	for i, r := range l.rows {
		if i == mostRows {
			text += fmt.Sprintf("• and %d more\n", len(l.rows)-i)
			break
		}
		text += "• " + clean(plaintext.Safe(strings.TrimSuffix(r.text+". "+r.note, " "))) + "\n"
	}
	return text + clean(plaintext.Safe(l.commands[min(1, len(l.commands)-1)].text))
}

func (l letter) text() string {
	var b strings.Builder
	fmt.Fprintln(&b, l.opening(func(text string) string { return text }))
	for _, r := range l.rows {
		if fmt.Fprintf(&b, "* %s\n", plaintext.Safe(r.text)); r.note != "" {
			fmt.Fprintf(&b, "  %s\n", plaintext.Safe(r.note))
		}
	}
	for _, block := range l.evidence {
		fmt.Fprintf(&b, "\n%s\n", block)
	}
	b.WriteString("\nTo look further:\n")
	for _, r := range l.commands {
		fmt.Fprintf(&b, "  %s  # %s\n", r.text, r.note)
	}
	if l.link != "" {
		fmt.Fprintf(&b, "  %s\n", l.link)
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
	const fact = `<p style="margin:4px 0"><b>%s:</b> `
	for _, r := range l.facts {
		p.add(fact+`%s</p>`, r.note, r.text)
	}
	if checkHTTP(l.runbook) == nil && !strings.ContainsAny(l.runbook, " \n") {
		p.add(fact+`<a href="%s">%s</a></p>`, "Runbook", l.runbook, l.runbook)
	} else if l.runbook != "" {
		p.add(fact+`%s</p>`, "Runbook", l.runbook)
	}
	if image != "" {
		p.add(`<img src="cid:%s" width="640" style="max-width:100%%;height:auto;margin-top:8px" alt="Recent history against its normal band">`, image)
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
	if p.add(`</div>`); l.link != "" {
		p.add(`<p><a href="%s">This incident on the host's page</a></p>`, l.link)
	}
	p.add(`</div></body></html>`)
	return p.String()
}
