package incidents

import (
	"slices"

	"homeostat/internal/repairs"
)

// NoteRepairs gives each incident that is going on the repairs that came shortly before it. It is called
// after every sample, since the agent may tell of a repair late. read is called only if there is such an incident.
func (r *Recorder) NoteRepairs(read func() ([]repairs.Repair, error)) error {
	var open []*record
	for _, rec := range r.latest {
		if rec.End.IsZero() && rec.Last.Sub(rec.Start) <= repairs.Shortly {
			open = append(open, rec)
		}
	}
	if len(open) == 0 {
		return nil
	}
	recent, err := read()
	for _, rec := range open {
		shown, earlier := repairs.Before(recent, rec.Start)
		// The summary forgets, and a reboot empties it. The incident keeps what it has been told.
		if len(shown)+earlier >= len(rec.Repairs)+rec.EarlierRepairs && !slices.EqualFunc(shown, rec.Repairs, sameRepair) {
			rec.Repairs, rec.EarlierRepairs = shown, earlier
			r.save(rec)
		}
	}
	return err
}

func sameRepair(a, b repairs.Repair) bool {
	return a.Time.Equal(b.Time) && a.What == b.What && a.More == b.More && a.Failed == b.Failed
}
