package gather

import (
	"fmt"
	"time"
)

// fromWallClock turns those times that were read off a local clock into instants. In the hour that
// a clock shows twice, the order of the rows tells which pass is meant.
func fromWallClock(times []int64, wall []bool, zone *time.Location) error {
	if zone == time.UTC {
		return nil
	}
	for i, shown := range times {
		if !wall[i] {
			continue
		}
		early, late, exists := instants(shown, zone)
		if !exists {
			return fmt.Errorf("clocks in %s skipped %s, so the file is in another zone; name it with --timezone, such as --timezone UTC",
				zoneName(zone), time.UnixMilli(shown).UTC().Format(time.DateTime))
		}
		times[i] = early
		if early != late && i > 0 && (early < times[i-1] || early == times[i-1] && !nextIsShownTwice(times[i+1:], zone)) {
			times[i] = late
		}
	}
	return nil
}

// nextIsShownTwice tells a repeated row from hourly rows that pass 02:00 twice.
func nextIsShownTwice(rest []int64, zone *time.Location) bool {
	if len(rest) == 0 {
		return false
	}
	early, late, _ := instants(rest[0], zone)
	return early != late
}

// instants gives the first and the last instant at which the zone's clocks show a time.
func instants(shown int64, zone *time.Location) (early, late int64, exists bool) {
	const day = 86_400_000
	offset := func(instant int64) int64 {
		_, seconds := time.UnixMilli(instant).In(zone).Zone()
		return int64(seconds) * 1000
	}
	before, after := offset(shown-day), offset(shown+day)
	early, late = shown-before, shown-after
	switch {
	case before == after:
		return early, late, true
	case offset(early) != before:
		return late, late, offset(late) == after
	case offset(late) != after:
		return early, early, true
	}
	return early, late, true
}

func zoneName(zone *time.Location) string {
	if zone.String() == "Local" {
		return "the local zone"
	}
	return zone.String()
}
