// Package learn turns a series of readings into verdicts. It is pure: no I/O, no clock and
// no randomness, so the same samples always give the same verdicts.
//
// A Model forecasts each sample from an aged profile of the week (profile.go), moved by the
// series' present level (level.go). It then looks at the sample in several ways (views.go),
// each measured against what this series has done before (tail.go, record.go). Only after the
// verdict does it learn, and it keeps incidents out of what it learns (visit.go).
//
// docs/learning.md gives the formulas and what each mechanism is worth.
package learn
