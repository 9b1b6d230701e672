package processes

import (
	"fmt"
	"os/user"
	"strconv"
	"time"

	"homeostat/agent/internal/host/proctable"
)

// row is a process as patterns and filters see it.
type row struct {
	proctable.Process
	owner string
	// line has the columns of ps auxww, with one space between them.
	line string
}

func newRow(p proctable.Process, owner string, now time.Time) row {
	if p.Zombie() {
		p.Command += " <defunct>"
	}
	age, layout := max(now.Sub(p.Started), time.Second), "15:04"
	if age >= 24*time.Hour {
		layout = "Jan02"
	}
	seconds := int(p.CPU.Seconds())
	return row{p, owner, fmt.Sprintf("%s %d %.1f %.1f %d %d %s %s %s %d:%02d %s",
		owner, p.PID, 100*p.CPU.Seconds()/age.Seconds(), p.MemoryShare, p.Virtual, p.Resident,
		p.Terminal, p.State, p.Started.Format(layout), seconds/60, seconds%60, p.Command)}
}

// owners remembers the names of users.
type owners map[int]string

func (o owners) name(uid int) string {
	if _, ok := o[uid]; !ok {
		o[uid] = strconv.Itoa(uid)
		if account, err := user.LookupId(o[uid]); err == nil {
			o[uid] = account.Username
		}
	}
	return o[uid]
}
