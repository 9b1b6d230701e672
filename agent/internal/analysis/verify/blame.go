package verify

import (
	"slices"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/rule"
)

// maxSearches bounds how many paths are traced to their rules, for each question.
const maxSearches = 10

// experiment tries some rules alone. It returns the paths at which the fault showed, and what the rules did.
type experiment func(rules []rule.Place) (paths []string, did []*engine.Attempt, err error)

// blame traces each path to a smallest set of rules that shows the fault there. seen is what the rules did when it first showed.
func blame(paths []string, rules []rule.Place, seen []*engine.Attempt, try experiment) ([]Fault, error) {
	faults := []Fault{}
	var untraced []string
	for search := 0; len(paths) > 0 && search < maxSearches; search++ {
		fault, err := trace(paths[0], try, suspects(paths[0], rules, seen))
		if err != nil {
			return nil, err
		}
		if fault == nil {
			untraced, paths = append(untraced, paths[0]), paths[1:]
			continue
		}
		paths = without(paths, fault.Paths)
		// A set that holds another only passes that one's fault on.
		if !slices.ContainsFunc(faults, fault.includes) {
			faults = append(slices.DeleteFunc(faults, func(f Fault) bool { return f.includes(*fault) }), *fault)
		}
	}
	if untraced = append(untraced, paths...); len(untraced) > 0 {
		faults = append(faults, Fault{Rules: []Culprit{}, Paths: untraced})
	}
	return faults, nil
}

// suspects returns ever wider sets to search: the rules that repaired a path, those that did anything, and all.
func suspects(path string, rules []rule.Place, seen []*engine.Attempt) [][]rule.Place {
	var near, active []rule.Place
	for _, a := range seen {
		if slices.Contains(a.Repaired, path) {
			near = append(near, a.Top)
		}
		if a.Repair != "" || a.Commanded {
			active = append(active, a.Top)
		}
	}
	return slices.CompactFunc([][]rule.Place{among(rules, near), among(rules, active), rules}, slices.Equal)
}

// trace returns nil if the fault does not show again, or shows with no rules at all.
func trace(path string, try experiment, suspects [][]rule.Place) (*Fault, error) {
	var paths []string
	var did []*engine.Attempt
	shows := func(rules []rule.Place) (bool, error) {
		at, attempts, err := try(rules)
		shown := slices.Contains(at, path)
		if shown {
			paths, did = at, attempts
		}
		return shown, err
	}
	for _, rules := range suspects {
		if shown, err := shows(rules); err != nil {
			return nil, err
		} else if !shown {
			continue
		}
		rules, err := shrink(rules, shows)
		if err != nil || len(rules) == 0 {
			return nil, err
		}
		fault := &Fault{Paths: paths}
		for _, place := range rules {
			fault.Rules = append(fault.Rules, culprit(place, did))
		}
		return fault, nil
	}
	return nil, nil
}

// culprit describes a rule by its last repair, or for want of one by its first attempt.
func culprit(place rule.Place, did []*engine.Attempt) Culprit {
	c := Culprit{Name: Name{Place: place}}
	for _, a := range did {
		if a.Place == place && (c.Section == "" || a.Repair != "") {
			c.Section, c.Subject = a.Section, a.Subject
		}
		if a.Top == place && a.Repair != "" {
			c.Repair = a.Repair
		}
	}
	return c
}

func (f Fault) includes(other Fault) bool {
	return !slices.ContainsFunc(other.Rules, func(c Culprit) bool {
		return !slices.ContainsFunc(f.Rules, func(own Culprit) bool { return own.Place == c.Place })
	})
}

// among returns those rules of an order that are in a set.
func among(order, set []rule.Place) []rule.Place {
	member := make(map[rule.Place]bool, len(set))
	for _, place := range set {
		member[place] = true
	}
	return slices.DeleteFunc(slices.Clone(order), func(place rule.Place) bool { return !member[place] })
}

// union returns the first order, followed by the rules that only the second has.
func union(first, second []rule.Place) []rule.Place {
	seen := map[rule.Place]bool{}
	return slices.DeleteFunc(slices.Concat(first, second), func(place rule.Place) bool {
		known := seen[place]
		seen[place] = true
		return known
	})
}

// shrink takes members out of a set for as long as the rest still shows a fault, in ever smaller pieces
// (delta debugging). No single member can be taken out of the result, which keeps their order.
func shrink[T any](set []T, shows func([]T) (bool, error)) ([]T, error) {
	for size := (len(set) + 1) / 2; size > 0; {
		before := len(set)
		for i := 0; i < len(set); {
			rest := slices.Concat(set[:i], set[min(i+size, len(set)):])
			shown, err := shows(rest)
			switch {
			case err != nil:
				return nil, err
			case shown:
				set = rest
			default:
				i += size
			}
		}
		if size > 1 {
			size = (min(size, len(set)) + 1) / 2
		} else if len(set) == before {
			break
		}
	}
	return set, nil
}
