package silence

import (
	"fmt"
	"slices"
	"time"

	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/timeclass"
)

// Window is a recurring silence.
type Window struct {
	// When is an expression of time classes.
	When string `json:"when"`
	Scope
	expression *classexpr.Expr
}

// NewWindow refuses any class but those of time, since a misspelt one would silence nothing, or everything.
func NewWindow(when string, scope Scope) (Window, error) {
	expression, err := classexpr.Parse(when)
	if err != nil {
		return Window{}, err
	}
	for _, class := range expression.Classes() {
		if timeclass.Valid(class.Name) {
			continue
		}
		if meant, ok := timeclass.Meant(class.Name); ok {
			return Window{}, fmt.Errorf("%q is not a time class; did you mean %q?", class.Name, meant)
		}
		return Window{}, fmt.Errorf("%q is not a time class, such as Sunday, Hr02 or Min00_05", class.Name)
	}
	return Window{when, scope, expression}, nil
}

// OpenAt reports whether the window holds at t, in t's zone.
func (w Window) OpenAt(t time.Time) bool {
	classes := timeclass.At(t)
	return w.expression.Holds(func(class string) bool { return slices.Contains(classes, class) })
}
