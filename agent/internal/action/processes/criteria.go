package processes

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/rule"
)

func readTest(r *rule.Reader, entry rule.Option) test {
	name, v := entry.Name, entry.Value
	switch name {
	case "FromSTime", "ToSTime":
		moment := readMoment(r, v)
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
	whole := expression(r, v, "^(?:%s)$")
	return test{name, func(p row, _ time.Time) bool { return slices.ContainsFunc(p.column(name), whole.MatchString) }}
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

// sixNumbers reads function(years,months,days,hours,minutes,seconds).
func sixNumbers(function, text string) (n [6]int, ok bool) {
	parts := regexp.MustCompile(`(?i)^` + function + `\(` + strings.Repeat(`(\d{1,6}),`, 5) + `(\d{1,6})\)$`).
		FindStringSubmatch(strings.ReplaceAll(text, " ", ""))
	for i := 1; i < len(parts); i++ {
		n[i-1], _ = strconv.Atoi(parts[i])
	}
	return n, parts != nil
}

func span(n [6]int) time.Duration {
	seconds := (((int64(n[0])*365+int64(n[1])*30+int64(n[2]))*24+int64(n[3]))*60+int64(n[4]))*60 + int64(n[5])
	return time.Duration(min(seconds, math.MaxInt64/int64(time.Second))) * time.Second
}

func readAccumulated(r *rule.Reader, v rule.Value) time.Duration {
	if strings.EqualFold(v.Text, "inf") {
		return math.MaxInt64
	}
	n, ok := sixNumbers("accumulated", v.Text)
	if !ok {
		r.Fail(v, fmt.Sprintf("%q is not an amount of CPU time", v.Text), "write accumulated(years,months,days,hours,minutes,seconds) or inf")
	}
	return span(n)
}

func readMoment(r *rule.Reader, v rule.Value) func(now time.Time) time.Time {
	if n, ok := sixNumbers("date", v.Text); ok {
		return func(now time.Time) time.Time {
			return time.Date(n[0], time.Month(n[1]), n[2], n[3], n[4], n[5], 0, now.Location())
		}
	}
	n, ok := sixNumbers("tminus", v.Text)
	ago := span(n)
	if !ok && r.OneOf(v, "the time", "", "now", "inf", "date(y,m,d,h,m,s)", "tminus(y,m,d,h,m,s)") == "inf" {
		ago = -math.MaxInt64
	}
	return func(now time.Time) time.Time { return now.Add(-ago) }
}
