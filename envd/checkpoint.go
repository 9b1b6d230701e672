package envd

import (
	"slices"
	"time"

	"homeostat/envd/internal/store"
	"homeostat/learn"
	"homeostat/sensors"
)

const (
	checkpointEvery = 15 * time.Minute
	checkpointRetry = time.Minute
)

// restoreCheckpoint loads the models, and decides how much of history they must learn again.
func (d *daemon) restoreCheckpoint() {
	saved, err := d.folder.LoadCheckpoint()
	d.through, d.owed = saved.Through, &lesson{after: saved.Through}
	if err != nil {
		d.logf("start: %v", err)
		d.relearn("the checkpoint is damaged or from another version")
	}
	for _, entry := range saved.Series {
		s := newSeries(sensors.Observable{Name: entry.Name, MinChange: entry.MinChange}, d.config)
		s.absent = entry.Absent
		d.series[entry.Name] = s
		model, err := learn.Restore(entry.State, s.rules.Learning)
		if err != nil {
			d.relearn("the checkpoint is from another version of the learner")
			continue
		}
		if s.model = model; entry.Calendar != s.calendar {
			d.relearn("the time zone or the holidays have changed")
		}
	}
	if d.folder.Outdated() {
		d.relearn(reasonChanged)
	}
	periods := d.journal.Periods()
	learnedAlready := func(p store.Period) bool { return !p.From.After(saved.Through) }
	if slices.ContainsFunc(periods[min(saved.Periods, len(periods)):], learnedAlready) {
		d.relearn("the journal has a new period not to learn")
	}
}

func (d *daemon) checkpointIfDue() {
	if d.sinceCheckpoint += d.config.Interval; d.sinceCheckpoint >= checkpointEvery {
		d.checkpoint()
	}
}

// checkpoint saves the models, unless they are about to be replaced. The old checkpoint then
// stays, and gives the next start the same reason to rebuild.
func (d *daemon) checkpoint() {
	if d.owed != nil || d.rebuild != nil {
		return
	}
	c := store.Checkpoint{Through: d.through, Periods: len(d.journal.Periods())}
	for _, name := range d.seriesNames() {
		s := d.series[name]
		c.Series = append(c.Series, store.SavedSeries{
			Name: name, MinChange: s.reading.MinChange, Calendar: s.calendar, Absent: s.absent, Model: s.model,
		})
	}
	err := d.history.Sync()
	if err == nil {
		err = d.folder.SaveCheckpoint(c)
	}
	d.notices.fault("checkpoint", "not saved, and tried again each minute", err)
	if d.sinceCheckpoint = 0; err != nil {
		d.sinceCheckpoint = checkpointEvery - checkpointRetry
	}
}
