package feed

import "slices"

// Suffix ends a class that has a direction, as dev2 ends cpu_high_dev2. Everything that names, holds,
// sorts or checks such classes goes by the table of them, in both programs.
type Suffix struct {
	Name string
	// Held says that the class lasts for Hold after it last applied. Any other lasts for its sample.
	Held bool
	// Everyday says that it is a word in which the names of observables may end too.
	Everyday bool
	// Any, if set, is a class that is set along with this one, whichever the observable.
	Any string
	// Applies returns the direction in which a sample sets the class, or nothing. A held class must
	// have the sample's own Direction.
	Applies func(*Facts) string
}

// Facts are what is known of one reading when its classes are chosen.
type Facts struct {
	Value, Expected float64
	// Deviations is 0 to 3 for normal to dev3, and 4 for anomalous. It is 0 while the model is learning.
	Deviations int
	// Direction is High, Low or empty.
	Direction string
	// Micro is true if only the minimum change keeps it from being anomalous, and Leap if the level has just moved.
	Micro, Leap bool
	// PastLimit is the direction of the fixed limit that the value has passed, and RunsOut that in which it will soon
	// be used up. Either may be empty.
	PastLimit, RunsOut string
}

// when returns the sample's direction if a condition holds.
func (f *Facts) when(holds bool) string {
	if holds {
		return f.Direction
	}
	return ""
}

// The suffixes that other code refers to by name.
const (
	Dev1         = "dev1"
	Dev2         = "dev2"
	Dev3         = "dev3"
	Anomalous    = "anomalous"
	Microanomaly = "microanomaly"
	LDT          = "ldt"
	Soon         = "soon"
	Limit        = "limit"
)

// Suffixes are in rising order of gravity. The table is never changed.
var Suffixes = [...]Suffix{
	{Name: Dev1, Applies: func(f *Facts) string { return f.when(f.Deviations == 1) }},
	{Name: LDT, Held: true, Applies: func(f *Facts) string { return f.when(f.Leap) }},
	{Name: Microanomaly, Held: true, Applies: func(f *Facts) string { return f.when(f.Micro) }},
	{Name: Dev2, Held: true, Applies: func(f *Facts) string { return f.when(f.Deviations >= 2) }},
	{Name: Dev3, Held: true, Applies: func(f *Facts) string { return f.when(f.Deviations >= 3) }},
	{Name: Anomalous, Held: true, Any: AnyAnomalous, Applies: func(f *Facts) string { return f.when(f.Deviations >= 4) }},
	{Name: Soon, Everyday: true, Applies: func(f *Facts) string { return f.RunsOut }},
	{Name: Limit, Any: AnyLimit, Applies: func(f *Facts) string { return f.PastLimit }},
}

// Gravity returns the place of a suffix among Suffixes, or -1 if it is none.
func Gravity(name string) int {
	return slices.IndexFunc(Suffixes[:], func(s Suffix) bool { return s.Name == name })
}

// SuffixNames lists the suffixes.
func SuffixNames() []string {
	names := make([]string, len(Suffixes))
	for i, s := range Suffixes {
		names[i] = s.Name
	}
	return names
}

// HostClasses lists the classes that speak for all observables together, such as any_limit.
func HostClasses() []string {
	classes := []string{HostAnomalous}
	for _, s := range Suffixes {
		if s.Any != "" {
			classes = append(classes, s.Any)
		}
	}
	return classes
}
