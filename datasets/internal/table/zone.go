package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"homeostat/datasets/internal/cell"
)

// zoneInName finds, in a column's name: UTC or GMT with any offset; or after the name an offset
// alone, a zone such as Europe/Berlin, or an abbreviation such as CET.
var zoneInName = regexp.MustCompile(`(?:^|[^A-Za-z])((?i:utc|gmt)(?: ?[-+−] ?\d[\d:.]*)?)(?:$|[^A-Za-z])` +
	`|[ _(\[]([-+−]\d[\d:.]*|[A-Z][a-z]+(?:/[A-Z][\w+-]*)+|[A-Z]{1,4}T|ME[S]?Z|MSK)[)\]]?$`)

// statedZone returns the part of a column's name that states a zone, or nothing.
func statedZone(name string) string {
	groups := zoneInName.FindStringSubmatch(name)
	if i := slices.IndexFunc(groups[min(1, len(groups)):], func(group string) bool { return group != "" }); i >= 0 {
		return groups[i+1]
	}
	return ""
}

// zoneNamed reads what statedZone found.
func zoneNamed(stated string, times cell.Times) (*time.Location, error) {
	if zone, err := time.LoadLocation(stated); err == nil && strings.Contains(stated, "/") {
		return zone, nil
	}
	// Offsets and abbreviations mean what they would after a time in a cell.
	const noon = "2020-01-01 12:00:00 "
	there, ok := times.Parse(noon + strings.NewReplacer(" ", "", "−", "-").Replace(stated))
	utc, _ := times.Parse(noon + "UTC")
	switch {
	case !ok || there.Wall:
		return nil, fmt.Errorf("cannot tell which zone the header means by %q; write it like UTC+02:00 or Europe/Berlin", stated)
	case there.Milli == utc.Milli:
		return time.UTC, nil
	}
	return time.FixedZone(stated, int(utc.Milli-there.Milli)/1000), nil
}
