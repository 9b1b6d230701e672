package parse

import (
	"fmt"
	"strings"

	"homeostat/agent/internal/rule"
)

// preferredOptions claim their prefixes in every section, in this order: a= is age even in files.
const preferredOptions names = "recurse mode owner group age action pattern destination define type links include ignore exclude size backup"

// isOption is also true for one with a space before its "=", so that the mistake can be named.
func (p *parser) isOption(t token) bool {
	end := p.nameEnd(t.start)
	return t.kind == kindWord && end > t.start && (p.at(end, "=") || end == t.end && p.at(p.skipBlank(end), "="))
}

// options takes all that come next.
func (p *parser) options() []Option {
	var options []Option
	for t := p.peek(); p.known != "" && p.isOption(t); t = p.peek() {
		options = append(options, p.option(t, p.known))
	}
	return options
}

func (p *parser) option(t token, known names) Option {
	written := p.text[t.start:p.nameEnd(t.start)]
	option := Option{Pos: p.pos(t.start), Name: p.optionName(t.start, strings.ToLower(written), known)}
	equals := p.skipBlank(t.start + len(written))
	start := equals + 1
	if p.offset = start; start == len(p.text) || p.at(start, spaces) {
		next := p.peek()
		if !next.isText() || p.startsLine(next.start) || p.isOption(next) {
			p.fail(t.start, quote(written)+" has no value", "write "+written+"=value, without spaces")
			return option
		}
		start = next.start
	}
	if start != t.start+len(written)+1 {
		p.fail(t.start, "an option cannot have spaces around its =", "write "+written+"=value, without spaces")
	}
	if p.at(start, quotes) {
		option.Value = p.takeString(start)
	} else {
		option.Value = p.takeWord(start, p.wordEnd(start))
	}
	return option
}

// optionName expands an abbreviation.
func (p *parser) optionName(offset int, written string, known names) string {
	if known.has(written) {
		return written
	}
	preferred, own := preferredOptions.complete(written), known.complete(written)
	takes := p.section.Name + " takes " + strings.Join(known.list(), ", ")
	switch {
	case known.has(preferred):
		return preferred
	case preferred == "" && own != "":
		return own
	case written == "dest":
		return "destination"
	case p.anySectionTakes(written): // It is well-formed, and the section's compiler will refuse it.
	case preferred != "" && preferred != written:
		if own != "" {
			takes = "write " + own + " in full"
		}
		p.slip(offset, fmt.Sprintf("%s is short for %s, which is not an option of %s", quote(written), preferred, p.section), takes)
	default:
		p.slip(offset, fmt.Sprintf("%s is not an option of %s", quote(written), p.section), guess(written, known+destAlias(known), takes))
	}
	return written
}

func (p *parser) anySectionTakes(option string) bool {
	return len(p.table.Where(func(s *rule.Section) bool { return names(s.AllOptions()).has(option) })) > 0
}

// destAlias offers the form that nearly everyone writes as a suggestion.
func destAlias(known names) names {
	if known.has("destination") {
		return " dest"
	}
	return ""
}
