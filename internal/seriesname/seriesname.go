// Package seriesname matches the names of series in history files, for --series, --counter and --map.
package seriesname

import "strings"

// Match knows only *, since names are full of brackets and slashes. A Prometheus metric's name matches all its series.
func Match(pattern, name string) bool {
	metric, _, labelled := strings.Cut(name, "{")
	if labelled && Match(pattern, metric) {
		return true
	}
	head, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, head)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		pattern = rest
	}
}
