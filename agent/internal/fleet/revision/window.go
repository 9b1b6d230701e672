package revision

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/timeclass"
)

// lookAhead is how far Next looks: far enough for a window that comes monthly.
const lookAhead = 62 * 24 * time.Hour

// Windows are expressions of time classes. Revisions may change while any holds, or always if there are none.
type Windows []string

func parseWindow(text string) (*classexpr.Expr, error) {
	expr, err := classexpr.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", text, err)
	}
	for _, class := range expr.Classes() {
		if class.Name == "any" || timeclass.Valid(class.Name) {
			continue
		}
		if meant, _ := timeclass.Meant(class.Name); meant != "" {
			return nil, fmt.Errorf("%s is not a time class; did you mean %s?", class.Name, meant)
		}
		return nil, fmt.Errorf("%s is not a time class", class.Name)
	}
	return expr, nil
}

// test gives a function that tells whether a window is open. One that cannot be parsed never is.
func (w Windows) test() func(time.Time) bool {
	var exprs []*classexpr.Expr
	for _, text := range w {
		if expr, err := parseWindow(text); err == nil {
			exprs = append(exprs, expr)
		}
	}
	return func(t time.Time) bool {
		classes := timeclass.At(t)
		isSet := func(class string) bool { return class == "any" || slices.Contains(classes, class) }
		return len(w) == 0 || slices.ContainsFunc(exprs, func(e *classexpr.Expr) bool { return e.Holds(isSet) })
	}
}

// Open reports whether revisions may change at t, in t's own time zone.
func (w Windows) Open(t time.Time) bool { return w.test()(t) }

// Next returns the first moment from now at which a window is open, if there is one within two months.
func (w Windows) Next(now time.Time) (time.Time, bool) {
	open := w.test()
	for t := now; t.Sub(now) <= lookAhead; t = t.Truncate(time.Minute).Add(time.Minute) {
		if open(t) {
			return t, true
		}
	}
	return time.Time{}, false
}

// Refusal is nil while a window is open. Otherwise it matches ErrOutsideWindow, and says when one opens.
func (w Windows) Refusal(now time.Time) error {
	next, found := w.Next(now)
	switch {
	case !found:
		return fmt.Errorf("%w (%s); none opens within two months", ErrOutsideWindow, strings.Join(w, ", "))
	case next.After(now):
		return fmt.Errorf("%w (%s); the next opens on %s", ErrOutsideWindow, strings.Join(w, ", "), next.Format("Monday 2006-01-02 15:04 MST"))
	}
	return nil
}

// LocalZone names this process's time zone for another: by its name, or by the path of its file.
func LocalZone() string {
	if zone, set := os.LookupEnv("TZ"); set {
		return cmp.Or(strings.TrimPrefix(zone, ":"), "UTC")
	}
	return "/etc/localtime"
}

// OnHub is t in the server's time zone, which is that of the windows whoever asks. A zone that cannot
// be read is UTC, as it is for the server.
func (s Settings) OnHub(t time.Time) time.Time {
	if s.Zone == "" || len(s.Windows) == 0 {
		return t
	}
	zone, err := time.LoadLocation(s.Zone)
	if filepath.IsAbs(s.Zone) {
		data, _ := os.ReadFile(s.Zone) // No data is no zone.
		zone, err = time.LoadLocationFromTZData(s.Zone, data)
	}
	if err != nil {
		return t.UTC()
	}
	return t.In(zone)
}
