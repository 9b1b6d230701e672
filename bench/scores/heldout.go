package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"homeostat/datasets"
)

// A host is one labelled file of a set.
type host struct{ set, file string }

// A trial is how one variant did on each host.
type trial struct {
	variant
	results map[host]datasets.Evaluation
}

// printHeldOut scores each host with the variant that did best on all the others.
func (t table) printHeldOut(ctx context.Context, variants []variant, data, work string) error {
	hosts, err := separate(t.sets(), data, work)
	if err != nil {
		return err
	}
	var trials []trial
	for _, v := range variants {
		envd, err := v.build(ctx, work)
		if err != nil {
			return fmt.Errorf("%s: %w", v.name, err)
		}
		results := map[host]datasets.Evaluation{}
		for _, h := range hosts {
			if results[h], err = evaluate(ctx, envd, h.folder(work)); err != nil {
				return fmt.Errorf("%s: %w", v.name, err)
			}
		}
		trials = append(trials, trial{v, results})
		t.printRow(v.name, pool(hosts, results))
	}
	results, chosen := leaveOneOut(hosts, trials)
	t.printRow("Each host held out", pool(hosts, results))
	fmt.Println()
	for _, h := range hosts {
		fmt.Printf("- Without %s, the best is %s\n", h.file, chosen[h].name)
	}
	return nil
}

func (h host) folder(work string) string { return filepath.Join(work, h.set, h.file) }

// separate links each host into a folder of its own, since `envd eval` scores a whole folder.
func separate(sets []string, data, work string) (hosts []host, _ error) {
	for _, set := range sets {
		folder, err := filepath.Abs(filepath.Join(data, set))
		if err != nil {
			return nil, err
		}
		files, _ := fs.Glob(os.DirFS(folder), "*.csv*") // The pattern is valid.
		if len(files) < 2 {
			return nil, fmt.Errorf("%s needs a CSV file for each of two hosts or more, so that one can be left out", folder)
		}
		for _, file := range files {
			h := host{set, file}
			if err := errors.Join(os.MkdirAll(h.folder(work), 0o700), os.Symlink(filepath.Join(folder, file), filepath.Join(h.folder(work), file))); err != nil {
				return nil, err
			}
			hosts = append(hosts, h)
		}
	}
	return hosts, nil
}

// leaveOneOut gives each host's result from the trial with the most merit on the other hosts.
func leaveOneOut(hosts []host, trials []trial) (results map[host]datasets.Evaluation, chosen map[host]variant) {
	results, chosen = map[host]datasets.Evaluation{}, map[host]variant{}
	for i, h := range hosts {
		others := slices.Concat(hosts[:i], hosts[i+1:])
		best := slices.MaxFunc(trials, func(a, b trial) int { return cmp.Compare(a.merit(others), b.merit(others)) })
		results[h], chosen[h] = best.results[h], best.variant
	}
	return results, chosen
}

// merit adds up the event F1, the mail F1 and the average precision of each set.
func (t trial) merit(hosts []host) (sum float64) {
	bySet := pool(hosts, t.results)
	for _, set := range slices.Sorted(maps.Keys(bySet)) { // In one order, so that equal trials tie.
		sum += bySet[set].EventF1 + bySet[set].MailF1 + bySet[set].AveragePrecision
	}
	return sum
}

// pool gives the figures of each set, as `envd eval` would for these hosts in one folder.
func pool(hosts []host, results map[host]datasets.Evaluation) map[string]datasets.Evaluation {
	bySet, withEvents := map[string]datasets.Evaluation{}, map[string]float64{}
	f1 := func(found, wrong, events int) float64 {
		return 2 * float64(found) / float64(max(1, found+wrong+events))
	}
	for _, h := range hosts {
		e, r := bySet[h.set], results[h]
		e.Events, e.Caught, e.FalseAlarms = e.Events+r.Events, e.Caught+r.Caught, e.FalseAlarms+r.FalseAlarms
		e.Mailed, e.FalseMails, e.Weeks = e.Mailed+r.Mailed, e.FalseMails+r.FalseMails, e.Weeks+r.Weeks
		e.EventF1, e.MailF1 = f1(e.Caught, e.FalseAlarms, e.Events), f1(e.Mailed, e.FalseMails, e.Events)
		e.FalseMailsPerWeek = float64(e.FalseMails) / e.Weeks
		if r.Events > 0 {
			withEvents[h.set]++
			e.AveragePrecision += (r.AveragePrecision - e.AveragePrecision) / withEvents[h.set]
		}
		bySet[h.set] = e
	}
	return bySet
}
