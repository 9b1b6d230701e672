package evidence

import "strings"

// Observables returns the names that a user means, who may write them in any letter case and as
// CFEngine's ShowState does: incoming.www is www_in, and procs is both counts of processes.
func Observables(asked string) []string {
	name := strings.ToLower(strings.TrimSpace(asked))
	if service, ok := strings.CutPrefix(name, "incoming."); ok {
		return []string{service + "_in"}
	}
	if service, ok := strings.CutPrefix(name, "outgoing."); ok {
		return []string{service + "_out"}
	}
	if name == "procs" {
		return []string{"rootprocs", "otherprocs"}
	}
	return []string{name}
}

// Spellings returns every way to ask for the named observables, for suggesting the nearest.
func Spellings(observables []string) []string {
	var all []string
	for _, name := range observables {
		all = append(all, name)
		if service, ok := strings.CutSuffix(name, "_in"); ok {
			all = append(all, "incoming."+service)
		} else if service, ok := strings.CutSuffix(name, "_out"); ok {
			all = append(all, "outgoing."+service)
		} else if name == "rootprocs" {
			all = append(all, "procs")
		}
	}
	return all
}
