package culprits

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/internal/exchange/evidence"
)

func TestSuspectsAreThoseAboveTheirOwnNormal(t *testing.T) {
	const mib = 1 << 20
	normal := &Baseline{processes: map[evidence.Process]usage{}, services: map[string]usage{}}
	look := &Look{first: table{}, span: time.Second}
	add := func(pid int, name, service string, before, now uint64) {
		if before > 0 {
			normal.addUsage(&process{pid: pid, started: 7, service: service, resident: before * mib}, 100)
		}
		if now > 0 {
			look.first[pid] = &process{pid: pid, started: 7, name: name, service: service, resident: now * mib}
		}
	}
	add(10, "postgres", "db.service", 8000, 8010)
	add(20, "python", "shop.service", 50, 650)
	add(21, "python", "shop.service", 50, 55)
	add(30, "php", "php.service", 900, 0)
	add(31, "php", "php.service", 0, 900)

	found := look.Rank(Focus{By: evidence.Memory}, normal, time.Time{}).Suspects
	assert.Equal(t, evidence.Ranking{Excess: 615 * mib, Top: []evidence.Suspect{{Name: "shop.service", Excess: 605 * mib}}}, found.Units)
	assert.Equal(t, []evidence.Suspect{
		{Name: "python", Unit: "shop.service", Excess: 600 * mib, Processes: []evidence.Process{{PID: 20, Started: 7}}},
	}, found.Processes.Top)
	assert.Nil(t, look.Rank(Focus{By: evidence.Memory}, nil, time.Time{}).Suspects, "the largest is not to blame for being large")
}
