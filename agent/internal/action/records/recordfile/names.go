package recordfile

import (
	"net/netip"
	"slices"
	"strings"
)

// nameTable is a file in which a lookup takes the first line that has the name, as its own or as an alias.
type nameTable struct {
	*Format
	// names returns those of a record, and answer what a lookup of any of them gives.
	names  func(record) []string
	answer func(record) string
}

func services() *Format {
	const name, port, aliases = 0, 1, 3
	f := declared(Declaration{"Record": "<name> <port:0..65535>/<protocol:tcp|udp|sctp|dccp|ddp> <aliases:words?>", "Key": "name protocol"})
	f.inline, f.tight, f.public, f.generic = true, true, true, false
	f.judge = nameTable{
		Format: f,
		names:  func(r record) []string { return strings.Fields(r.values[name] + " " + r.values[aliases]) },
		answer: func(r record) string { return r.values[port] },
	}.judgeNames
	return f
}

// hosts is keyed by name, since several lines may share an address, and localhost has one in each family.
func hosts() *Format {
	const address, name, aliases = 0, 1, 2
	f := declared(Declaration{"Record": "<address:address> <name:hostname> <aliases:hostnames?>", "Key": "name", "IgnoreCase": "true"})
	f.inline, f.tight, f.public, f.generic = true, true, true, false
	f.keyKinds = append(f.keyKinds, field{name: "family", kind: kind{wanted: "ipv4 or ipv6", choices: []string{"ipv4", "ipv6"}}})
	f.keyOf = func(values []string) []string {
		if strings.Contains(values[address], ":") {
			return []string{values[name], "ipv6"}
		}
		return []string{values[name], "ipv4"}
	}
	f.judge = nameTable{
		Format: f,
		names: func(r record) []string {
			if !isAddress(r.values[address]) { // The resolver passes over such a line.
				return nil
			}
			return strings.Fields(strings.ToLower(r.values[name] + " " + r.values[aliases]))
		},
		answer: func(r record) string {
			parsed, _ := netip.ParseAddr(r.values[address])
			return parsed.String()
		},
	}.judgeNames
	return f
}

func (t nameTable) judgeNames(change Change) ([]Finding, error) {
	// first has the first line for each name that a claim is about, by the second part of the key: a protocol or a family.
	first := map[string]map[string]entry{}
	for _, c := range change.Claims {
		for _, name := range t.claimedNames(c) {
			first[name] = map[string]entry{}
		}
	}
	for e := range t.entries(change.file()) {
		for _, name := range t.names(e.record) {
			if lines, claimed := first[name]; claimed && lines[e.key[1]].key == nil {
				lines[e.key[1]] = e
			}
		}
	}
	var findings []Finding
	for _, c := range change.Claims {
		for _, name := range t.claimedNames(c) {
			if e, found := t.against(c, first[name], change.Claims); found {
				findings = append(findings, notInForce(c, "%s resolves by %s; assert that line without the name", name, e))
			}
		}
	}
	return findings, nil
}

func (t nameTable) claimedNames(c Claim) []string {
	switch c.Verb {
	case Assert:
		return t.names(c.record)
	case Retract:
		return []string{c.Bucket()}
	}
	return nil
}

// against returns the earliest of the lines that answer for a name, and do so against the claim.
func (t nameTable) against(c Claim, lines map[string]entry, all []Claim) (found entry, ok bool) {
	for part, e := range lines {
		if len(c.record.key) > 1 && c.record.key[1] != part || ok && found.line < e.line {
			continue
		}
		same := c.record.spans == nil || t.answer(e.record) == t.answer(c.record)
		// A rule may well retract a name in order to make it an alias.
		meant := slices.ContainsFunc(all, func(other Claim) bool { return other.asserts(e.record) })
		if c.Verb == Assert && !same || c.Verb == Retract && same && !meant && e.key[0] != c.Bucket() {
			found, ok = e, true
		}
	}
	return found, ok
}
