// Package learn turns a series of readings into verdicts. It is pure: no I/O, no clock and
// no randomness, so the same samples always give the same verdicts.
//
// A Model forecasts each sample from an aged profile of the week (profile.go), moved by the
// series' present level (forecast.go). It then looks at the sample in several ways (views.go),
// each measured against what this series has done before (limits.go). Only after the verdict
// does it learn, and it keeps anomalies out of what it learns. All tuned numbers are in parameters.go.
//
// Beside the week it knows absence (absence.go), lasting changes (excursion.go), and jobs that
// follow the calendar or a long cycle (schedule.go).
//
// A Host judges the verdicts of all series together (host.go, member.go, evidence.go), and ranks the causes of
// trouble (causes.go).
//
// docs/learning.md gives the formulas and what each mechanism is worth.
package learn
