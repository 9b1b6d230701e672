package recordfile

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"homeostat/agent/internal/host/safefs"
)

// The fields of fstab.
const (
	mountDevice = iota
	mountPoint
	mountType
	mountOptions
)

func fstab() *Format {
	f := declared(Declaration{
		"Record": "<device> <point> <type> <options?> <dump:0..9?> <pass:0..99?>", "Key": "point", "InlineComments": "true",
	})
	f.public, f.generic = true, false
	f.spell = func(key string) string {
		if path.IsAbs(key) {
			return path.Clean(key)
		}
		return key
	}
	f.keyOf = func(values []string) []string {
		switch {
		case !isMount(values):
			return []string{f.spell(values[mountDevice])}
		case hasOption(values, "remount"): // It changes an earlier line's mount, as to make a bind mount read-only.
			return []string{values[mountPoint], "remount"}
		}
		return []string{values[mountPoint], "mount"}
	}
	f.verify = func(values []string) error {
		if p := values[mountPoint]; !path.IsAbs(p) && p != "none" && p != "swap" {
			return fmt.Errorf("the mount point must be an absolute path, none or swap, not %q", p)
		}
		return nil
	}
	f.precedes = mountsFirst
	f.undoes = func(a, b record) bool { // The root is mounted before fstab is read.
		return a.values[mountPoint] != "/" && !hasOption(a.values, "noauto") && mountsFirst(a, b)
	}
	f.judge = func(change Change) ([]Finding, error) {
		d, claims := f.parse(change.After), bucketed(change.Claims)
		if i, j := d.misplaced(claims); i >= 0 {
			return []Finding{notInForce(claims[d.lines[i].key[0]][0], "it and %s:%d each need the other to be mounted first", change.Path, j+1)}, nil
		}
		return nil, nil
	}
	return f
}

func isMount(values []string) bool {
	return values[mountType] != "swap" && values[mountPoint] != "none"
}

func hasOption(values []string, option string) bool {
	return slices.Contains(strings.Split(values[mountOptions], ","), option)
}

// mountsFirst is true if b's mount point, or something that b is made from, lies on a.
func mountsFirst(a, b record) bool {
	upper, lower := a.values[mountPoint], b.values[mountPoint]
	switch {
	case !isMount(a.values):
		return false
	case upper == lower:
		return a.key[1] < b.key[1]
	case isMount(b.values) && safefs.Within(lower, upper):
		return true
	case isMount(b.values) && safefs.Within(upper, lower) || safefs.Within(upper, "/dev"):
		return false
	}
	return slices.ContainsFunc(mountSources(b.values), func(source string) bool { return safefs.Within(source, upper) })
}

// mountSources are the source of a bind mount, an image or a swap file, and the layers of an overlay.
func mountSources(values []string) []string {
	sources := []string{values[mountDevice]}
	for option := range strings.SplitSeq(values[mountOptions], ",") {
		if name, value, _ := strings.Cut(option, "="); name == "lowerdir" || name == "upperdir" || name == "workdir" {
			sources = append(sources, strings.Split(value, ":")...)
		}
	}
	return sources
}
