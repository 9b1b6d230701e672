package feed

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"homeostat/internal/series"
)

// Directions of a deviation.
const (
	High = "high"
	Low  = "low"
)

// The levels that have no direction. The others are among the Suffixes.
const (
	Unknown  = "unknown"
	Learning = "learning"
	Normal   = "normal"
)

// Medium is the entropy band between Low and High.
const Medium = "medium"

// Classes that the reader sets.
const (
	HostAnomalous = "host_anomalous"
	AnyAnomalous  = "any_anomalous"
	AnyLimit      = "any_limit"
	EnvdFresh     = "envd_fresh"
	EnvdStale     = "envd_stale"
)

// WholeHost stands for the host's verdict where an observable could be named.
const WholeHost = "host"

// MaxNameLength keeps every class and variable within the 255 bytes that CFEngine reads.
const MaxNameLength = 200

const (
	anomalyAlias  = "anomaly"
	entropyPrefix = "entropy_"
)

var (
	states     = []string{Normal, Learning, Unknown}
	directions = []string{High, Low}
	bands      = []string{Low, Medium, High}
	ladder     = []string{Dev1, Dev2, Dev3, Anomalous, anomalyAlias}
	directed   = append(SuffixNames(), anomalyAlias)
	classWords = slices.Concat(states, bands, directed)
)

// ValidName says why name cannot be an observable's, or returns nil.
func ValidName(name string) error {
	if name == "" {
		return errors.New("an observable needs a name")
	}
	if len(name) > MaxNameLength {
		return fmt.Errorf("name %.20q... is longer than %d characters", name, MaxNameLength)
	}
	for i, r := range name {
		if (r < 'a' || r > 'z') && (i == 0 || r != '_' && (r < '0' || r > '9')) {
			return fmt.Errorf("name %q must start with a lower-case letter and hold only a-z, 0-9 and _", name)
		}
	}
	rest, word := cutLastWord(name)
	_, before := cutLastWord(rest)
	if i := Gravity(word); IsClassWord(word) && (i < 0 || !Suffixes[i].Everyday || slices.Contains(directions, before)) {
		return fmt.Errorf("name %q ends in _%s, as classes do; choose another ending", name, word)
	}
	return nil
}

// IsClassWord reports whether word is one that the endings of classes are made of.
func IsClassWord(word string) bool { return slices.Contains(classWords, word) }

func cutLastWord(name string) (rest, word string) {
	i := strings.LastIndexByte(name, '_')
	if i < 0 {
		return name, ""
	}
	return name[:i], name[i+1:]
}

// LevelClasses returns the classes that a level sets, lowest first: dev2 sets dev1 too, and
// anomalous sets all three and its alias. Normal, learning and unknown ignore the direction.
func LevelClasses(name, direction, level string) []string {
	if slices.Contains(states, level) {
		return []string{name + "_" + level}
	}
	if !slices.Contains(directions, direction) {
		return nil
	}
	if level == Anomalous {
		level = anomalyAlias
	}
	var classes []string
	for _, rung := range ladder[:slices.Index(ladder, level)+1] {
		classes = append(classes, DirectedClass(name, direction, rung))
	}
	return classes
}

// DirectedClass returns the one class for a level or a mark, such as cpu_high_ldt.
func DirectedClass(name, direction, kind string) string { return name + "_" + direction + "_" + kind }

// LevelText is a level for people, such as "high dev2". The direction of a normal value is not worth a word.
func LevelText(direction, level string) string {
	if direction == "" || level == Normal {
		return level
	}
	return direction + " " + level
}

// EntropyClass returns the class for a band: Low, Medium or High.
func EntropyClass(name, band string) string { return entropyPrefix + name + "_" + band }

// EntropyBand returns the band of an entropy in percent.
func EntropyBand(percent float64) string {
	switch {
	case percent < 20:
		return Low
	case percent > 90:
		return High
	default:
		return Medium
	}
}

// PossibleClasses returns every class that an observable of this name can have.
func PossibleClasses(name string) []string {
	var classes []string
	for _, direction := range directions {
		for _, kind := range directed {
			classes = append(classes, DirectedClass(name, direction, kind))
		}
	}
	for _, state := range states {
		classes = append(classes, name+"_"+state)
	}
	for _, band := range bands {
		classes = append(classes, EntropyClass(strings.TrimSuffix(name, series.EntropyName("")), band))
	}
	return classes
}

// ClassName is a class taken apart. Its fields are in lower case.
type ClassName struct {
	Observable string
	// Direction is High or Low, or empty for normal, learning, unknown and the entropy classes.
	Direction string
	// Kind is a level, a mark or an entropy band. The alias "anomaly" reads as Anomalous.
	Kind    string
	Entropy bool
}

// ParseClass takes apart an observable's class, written in any letter case.
func ParseClass(class string) (ClassName, bool) {
	var parsed ClassName
	parsed.Observable, parsed.Kind = cutLastWord(strings.ToLower(class))
	known := false
	switch {
	case slices.Contains(states, parsed.Kind):
		known = true
	case slices.Contains(directed, parsed.Kind):
		parsed.Observable, parsed.Direction = cutLastWord(parsed.Observable)
		known = slices.Contains(directions, parsed.Direction)
	case slices.Contains(bands, parsed.Kind):
		parsed.Observable, known = strings.CutPrefix(parsed.Observable, entropyPrefix)
		parsed.Entropy = true
	}
	if !known || ValidName(parsed.Observable) != nil {
		return ClassName{}, false
	}
	if parsed.Kind == anomalyAlias {
		parsed.Kind = Anomalous
	}
	return parsed, true
}

// String returns the class's name.
func (c ClassName) String() string {
	switch {
	case c.Entropy:
		return EntropyClass(c.Observable, c.Kind)
	case c.Direction == "":
		return c.Observable + "_" + c.Kind
	default:
		return DirectedClass(c.Observable, c.Direction, c.Kind)
	}
}

// BelongsTo reports whether the named observable can have this class.
// The entropy classes of X belong to X and to X_entropy.
func (c ClassName) BelongsTo(observable string) bool {
	return c.Observable == observable || c.Entropy && series.EntropyName(c.Observable) == observable
}

// Any returns the class for the whole host that this one sets, such as any_limit, or nothing.
// What is learned sets one only if it Counts.
func (c ClassName) Any(of *Observable) string {
	if i := Gravity(c.Kind); i >= 0 && (!Suffixes[i].Held || of.Counts(c.Direction)) {
		return Suffixes[i].Any
	}
	return ""
}

// Implied returns the class and all that it sets by nesting.
func (c ClassName) Implied() []string {
	if slices.Contains(ladder, c.Kind) {
		return LevelClasses(c.Observable, c.Direction, c.Kind)
	}
	return []string{c.String()}
}
