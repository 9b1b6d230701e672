package envd

import (
	"context"
	"time"

	"homeostat/envd/internal/demo"
	"homeostat/envd/internal/store"
)

// livePast takes the daemon through the weeks before now, and returns their samples.
func (d *daemon) livePast(ctx context.Context, h *demo.Host, now time.Time) ([]store.Series, error) {
	past := make([]store.Series, len(h.Observables))
	var times []int64
	for t := h.Start; now.Sub(t) > demo.Interval && ctx.Err() == nil; t = t.Add(d.config.Interval) {
		if d.config.Interval = 5 * time.Minute; now.Sub(t) <= demoFine {
			d.config.Interval = time.Minute
		}
		judged := now.Sub(t) <= demo.Judged
		readings := h.ReadingsAt(t, judged)
		if judged || len(times) == 0 {
			d.admit(readings)
		}
		times = append(times, t.UnixMilli())
		for i, r := range readings {
			if past[i].Values = append(past[i].Values, r.Value); !judged {
				d.series[r.Name].model.Observe(t, r.Value)
			}
		}
		if judged {
			d.judgePast(t)
		}
	}
	d.config.Interval = demo.Interval
	for i, o := range h.Observables {
		past[i].Name, past[i].Times = o.Name, times
	}
	return past, ctx.Err()
}

func (d *daemon) judgePast(t time.Time) {
	observables, _ := d.judge(t)
	d.record(t, observables)
	if looked := d.incidents.Looked(); looked != nil {
		<-looked
		d.saveEvidence()
	}
}

// storePast writes history that the models have already learned.
func (d *daemon) storePast(ctx context.Context, past []store.Series, now time.Time) error {
	im, err := d.history.BeginImport(now)
	if err != nil {
		return err
	}
	defer d.history.EndImport(im)
	for _, piece := range im.Room.Plan(past) {
		parts := make([]store.Series, len(past))
		for i, s := range past {
			parts[i] = s.Within(piece)
		}
		if _, err := im.Stage(ctx, parts); err != nil {
			return err
		}
	}
	if _, err := d.history.CommitImport(im); err != nil {
		return err
	}
	d.owed = nil
	d.checkpoint()
	return nil
}
