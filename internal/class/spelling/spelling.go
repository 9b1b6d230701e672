// Package spelling tells a misspelt class from one that is merely not set.
//
// Any name is a legal class, because it may be another host's. But a misspelt class is never set,
// so a guard like !cpu_high_anomalus would let everything through in silence. Names that look
// like attempts at the daemon's classes or at time classes must therefore be exact.
package spelling

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/text/suggest"
)

// slip is the most edits that a typing mistake is taken to make.
const slip = 2

var readerClasses = append(feed.HostClasses(), feed.EnvdFresh, feed.EnvdStale)

// FromFeed reports whether name has the form of a class that the feed decides.
func FromFeed(name string) bool {
	_, ok := feed.ParseClass(name)
	return ok || slices.Contains(readerClasses, strings.ToLower(name))
}

// CheckExpr checks each class of an expression but those that are known to be real.
func CheckExpr(expr *classexpr.Expr, known, observables []string) error {
	for _, class := range expr.Classes() {
		if slices.Contains(known, class.Name) {
			continue
		}
		if err := Check(class.Name, observables); err != nil {
			return &classexpr.Error{Column: class.Column, Problem: err.Error()}
		}
	}
	return nil
}

// Check returns an error that names the nearest real class if name is misspelt.
// With no observables, as when there is no feed, it can check only the form of a name.
func Check(name string, observables []string) error {
	if meant, ok := timeclass.Meant(name); ok {
		if meant == name {
			return nil
		}
		return fmt.Errorf("%s is not a time class; did you mean %s?", name, meant)
	}
	if class, ok := feed.ParseClass(name); ok {
		return checkObservable(name, class, observables)
	}
	lower := strings.ToLower(name)
	if slices.Contains(readerClasses, lower) || len(name) > 2*feed.MaxNameLength {
		return nil
	}
	nearest := suggest.Nearest(lower, candidates(lower, observables))
	// With no feed, the nearest class may be of an observable that does not exist.
	exists := len(observables) > 0 || slices.Contains(readerClasses, nearest)
	if exists && suggest.Distance(lower, nearest) <= slip || usesClassWords(lower, observables) {
		return fmt.Errorf("%s is not a class; did you mean %s?", name, nearest)
	}
	return nil
}

func checkObservable(name string, class feed.ClassName, observables []string) error {
	if len(observables) == 0 || slices.ContainsFunc(observables, class.BelongsTo) {
		return nil
	}
	if mayBeService(class.Observable, observables) {
		return nil
	}
	missing := class.Observable
	class.Observable = suggest.Nearest(missing, observables)
	return fmt.Errorf("%s is not a class, since envd observes no %s; did you mean %s?", name, missing, class)
}

// mayBeService reports whether name is that of a service that is down now, or on another host. Services come
// and go, so only a label that is one slip from that of a service on this host is taken for a mistake.
func mayBeService(name string, observables []string) bool {
	letters := func(text string) string { return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "") }
	for _, family := range series.ServiceFamilies() {
		if label, ok := strings.CutPrefix(name, family+"_"); ok {
			return slices.Contains(observables, series.ServiceUp+"_"+label) || !slices.ContainsFunc(observables, func(observable string) bool {
				other, ok := strings.CutPrefix(observable, series.ServiceUp+"_")
				return ok && letters(label) != letters(other) && (resembles(label, other) || swapped(label, other))
			})
		}
	}
	return false
}

// swapped reports whether two words differ only in the order of two neighbouring letters.
func swapped(a, b string) bool {
	for i := range min(len(a), len(b)) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

// candidates returns the real classes that name may have been meant as.
func candidates(name string, observables []string) []string {
	classes := slices.Clone(readerClasses)
	// The observable is what is left without the last word or two, or the whole name.
	stem := strings.TrimPrefix(name, "entropy_")
	for range 3 {
		if len(observables) > 0 {
			classes = append(classes, feed.PossibleClasses(suggest.Nearest(stem, observables))...)
		} else if feed.ValidName(stem) == nil {
			classes = append(classes, feed.PossibleClasses(stem)...)
		}
		end := strings.LastIndexByte(stem, '_')
		if end < 0 {
			break
		}
		stem = stem[:end]
	}
	return classes
}

// usesClassWords recognises a name that was put together wrongly, such as cpu_high or www_in_dev2.
// One such word is not enough: db_dev2 and db_high_mem are likely names for hosts.
func usesClassWords(name string, observables []string) bool {
	words := strings.Split(name, "_")
	if slices.Contains(observables, name) || strings.HasPrefix(name, "envd_") || endsLikeAClass(words) {
		return true
	}
	for i := 1; i < len(words); i++ {
		if !feed.IsClassWord(words[i]) {
			continue
		}
		stem, shorter := strings.Join(words[:i], "_"), strings.Join(words[:i-1], "_")
		bareDirection := i == len(words)-1 && isDirection(words[i])
		if slices.ContainsFunc(observables, func(observable string) bool {
			return resembles(stem, observable) || shorter == observable || bareDirection && strings.HasPrefix(observable, stem+"_")
		}) {
			return true
		}
	}
	return false
}

// endsLikeAClass recognises queue_anomalous and queue_high_dev4, whatever is observed.
func endsLikeAClass(words []string) bool {
	if len(words) < 2 {
		return false
	}
	before, last := words[len(words)-2], words[len(words)-1]
	kinds := feed.SuffixNames()
	return strings.HasPrefix(last, "anom") ||
		isDirection(before) && slices.ContainsFunc(kinds, func(kind string) bool { return resembles(last, kind) })
}

func isDirection(word string) bool { return word == feed.High || word == feed.Low }

// resembles allows one edit in four letters, so that gpu is not taken for cpu.
func resembles(typed, word string) bool {
	return suggest.Distance(typed, word) <= min(len(typed)/4, slip)
}
