// Package page lays out the agent's answers as text for a terminal or a mail.
package page

import (
	"fmt"
	"strings"
	"time"

	"homeostat/internal/text/plaintext"
)

// Page is text that is built line by line.
type Page struct{ strings.Builder }

// Linef adds a line, and makes it safe, since much of it comes from hosts.
func (p *Page) Linef(format string, args ...any) {
	p.WriteString(plaintext.Safe(fmt.Sprintf(format, args...)) + "\n")
}

// Moment is a time on the local clock.
func Moment(t time.Time) string { return t.Local().Format(time.DateTime) }

// Count is such as "1 run" or "2 runs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some lists the first names, and counts the rest.
func Some(names []string, shown int) string {
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Clip cuts a text that is longer than so many bytes, and marks the cut.
func Clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "..."
}
