package processes

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

func readTest(r *rule.Reader, entry rule.Option) test {
	name, v := entry.Name, entry.Value
	switch name {
	case "FromSTime", "ToSTime":
		moment, ok := selection.ParseMoment(v.Text)
		if !ok {
			r.Fail(v, fmt.Sprintf("%q is not a time", v.Text), "write date(y,m,d,h,m,s), tminus(y,m,d,h,m,s), now or inf")
		}
		return test{"STime", func(p row, now time.Time) bool { return within(name, p.Started.Compare(moment(now))) }}
	case "FromTTime", "ToTTime":
		used := readAccumulated(r, v)
		return test{"TTime", func(p row, _ time.Time) bool { return within(name, cmp.Compare(p.CPU, used)) }}
	}
	if (row{}).column(name) == nil {
		r.Fail(rule.Value{Place: entry.Place}, name+" tests files, but this filter is used for processes", "use another filter")
	}
	if limit, ok := parseBound(v.Text); ok && limit.sign != "" {
		return test{name, func(p row, _ time.Time) bool {
			return slices.ContainsFunc(p.column(name), func(text string) bool {
				n, err := strconv.ParseInt(text, 10, 64)
				return err == nil && limit.admits(n)
			})
		}}
	} else if strings.IndexAny(v.Text, "<>") == 0 && name != "Command" {
		r.Fail(v, fmt.Sprintf("%s cannot be %q", name, v.Text), `give a plain number, as in ">500000"; sizes are in KiB`)
	}
	pattern := r.Pattern(v)
	return test{name, func(p row, _ time.Time) bool { return slices.ContainsFunc(p.column(name), pattern.MatchesWhole) }}
}

// within is true if a value, in that order to the limit, is on the right side of a From or a To.
func within(key string, order int) bool {
	return order == 0 || order > 0 == strings.HasPrefix(key, "From")
}

// column returns the ways to write one of a process's columns, or nil if there is no such column.
func (r row) column(key string) []string {
	switch key {
	case "Owner":
		return []string{r.owner, strconv.Itoa(r.UID)}
	case "Command":
		return []string{r.Command}
	case "Status":
		return []string{r.State}
	case "TTY":
		return []string{r.Terminal}
	}
	n, ok := map[string]int64{
		"PID": int64(r.PID), "PPID": int64(r.Parent), "PGID": int64(r.Group), "Priority": int64(r.Nice),
		"Threads": int64(r.Threads), "RSize": r.Resident, "VSize": r.Virtual,
	}[key]
	if !ok {
		return nil
	}
	return []string{strconv.FormatInt(n, 10)}
}

// readAccumulated reads an amount of CPU time, which is written as the distance of tminus is.
func readAccumulated(r *rule.Reader, v rule.Value) time.Duration {
	if strings.EqualFold(v.Text, "inf") {
		return math.MaxInt64
	}
	numbers, isAmount := strings.CutPrefix(strings.ToLower(v.Text), "accumulated")
	before, ok := selection.ParseMoment("tminus" + numbers)
	if !isAmount || !ok {
		r.Fail(v, fmt.Sprintf("%q is not an amount of CPU time", v.Text), "write accumulated(years,months,days,hours,minutes,seconds) or inf")
		return 0
	}
	origin := time.Unix(0, 0).UTC()
	return origin.Sub(before(origin))
}
