package parse

import (
	"fmt"
	"strings"
)

const (
	// preferredOptions claim their prefixes in every section, in this order: a= is age even in files.
	preferredOptions names = "recurse mode owner group age action pattern destination define type links include ignore exclude size backup"

	commonOptions  names = " define elsedefine inform syslog audit ifelapsed expireafter repeat id after at every jitter"
	selectOptions  names = " include exclude ignore filter recurse"
	commandOptions names = " owner group chdir chroot"
)

// optionsOf returns a section's options, or "" if a word with "=" is nothing special there.
func optionsOf(section string) names {
	switch section {
	case "copy":
		return `destination mode owner group server type backup action purge force forcedirs forceipv4 size symlink
			linktype typecheck timestamps stealth repository trustkey encrypt verify failover checkroot oldserver
			xdev acl flags findertype validate spread` + selectOptions + commonOptions + " partof"
	case "files":
		return "mode owner group action links checksum xdev rxdirs acl flags" + selectOptions + commonOptions + " partof"
	case "records":
		return "assert retract protect format validate create action backup repository others" + commonOptions + " partof"
	case "directories":
		return "mode owner group rxdirs flags" + commonOptions + " partof"
	case "links":
		return "type action copy copytype nofile" + selectOptions + commonOptions + " partof"
	case "tidy":
		return "pattern age type size rmdirs dirlinks links compress xdev spread" + selectOptions + commonOptions + " partof"
	case "disable":
		return "destination type rotate size action repository" + commonOptions + " partof"
	case "shellcommands", "scli":
		return "timeout useshell umask background preview noabspath" + commandOptions + commonOptions
	case "processes":
		return "signal matches timeout action include exclude filter useshell umask" + commandOptions + commonOptions
	case "packages":
		return "action version cmp pkgmgr mayremove" + commonOptions + " partof"
	case "services":
		return "action package port check wait settle onchange restart owner group umask noabspath" + commonOptions
	case "disks":
		return "freespace scanarrivals force" + commonOptions
	case "methods":
		return "action server returnvars returnclasses sendclasses forcereplyto" + commandOptions + commonOptions
	case "unmount":
		return "deletedir deletefstab force" + commonOptions
	case "alerts":
		return commonOptions
	case "interfaces":
		return "netmask broadcast address" + commonOptions
	case "mountables", "miscmounts":
		return "mode mountoptions readonly" + commonOptions
	case "admit", "deny":
		return "root encrypt"
	}
	return ""
}

// isOption is also true for one with a space before its "=", so that the mistake can be named.
func (p *parser) isOption(t token) bool {
	end := p.nameEnd(t.start)
	return t.kind == kindWord && end > t.start && (p.at(end, "=") || end == t.end && p.at(p.skipBlank(end), "="))
}

// options takes all that come next.
func (p *parser) options() []Option {
	var options []Option
	known := optionsOf(p.section)
	for t := p.peek(); known != "" && p.isOption(t); t = p.peek() {
		options = append(options, p.option(t, known))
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
	takes := p.section + " takes " + strings.Join(known.list(), ", ")
	switch {
	case known.has(preferred):
		return preferred
	case preferred == "" && own != "":
		return own
	case written == "dest":
		return "destination"
	case anySectionTakes(written): // It is well-formed, and the section's compiler will refuse it.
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

func anySectionTakes(option string) bool {
	return sectionNames.first(func(section string) bool { return optionsOf(section).has(option) }) != ""
}

// destAlias offers the form that nearly everyone writes as a suggestion.
func destAlias(known names) names {
	if known.has("destination") {
		return " dest"
	}
	return ""
}
