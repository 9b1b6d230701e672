package envd

import (
	"cmp"
	"strings"
	"time"

	"homeostat/envd/internal/incidents"
	"homeostat/internal/evidence"
	"homeostat/internal/feed"
	"homeostat/internal/repairs"
	"homeostat/sensors"
)

// record follows incidents. It comes before publishing, so that whoever sees a class finds its incident.
func (d *daemon) record(now time.Time, observables []feed.Observable) {
	if d.incidents == nil { // A command that opens the folder never gets here.
		d.incidents = incidents.Open(evidence.In(d.dirs.Daemon), d.folder.CheckRoom, d.inspector,
			func(err error) { d.logf("evidence: skipped: %v", err) })
	}
	findings := make([]incidents.Finding, 0, len(observables))
	for i := range observables {
		if o := &observables[i]; o.Value != nil {
			s := d.series[o.Name]
			side, _ := s.checkLimits()
			behind := d.behind(s)
			findings = append(findings, incidents.Finding{
				Observable: o, LimitSide: side, Sources: behind.Sources, SourcesOf: behind.Name,
			})
		}
	}
	d.incidents.Observe(now, d.config.Interval, d.settling(now), findings)
	d.noteRepairs()
	d.saveEvidence()
}

// noteRepairs takes trouble with the agent's file for a remark, since the daemon itself is well.
func (d *daemon) noteRepairs() {
	err := d.incidents.NoteRepairs(func() ([]repairs.Repair, error) { return repairs.Read(d.dirs.Run) })
	d.notices.warn("repairs", "left out of incidents", err)
}

func (d *daemon) saveEvidence() {
	d.notices.fault("evidence", "not being saved; it is kept in memory, and saving resumes by itself", d.incidents.Flush())
}

// behind returns the reading whose sources explain a series. Entropy has those of its traffic, and
// bytes on the network have those of the commonest kind of packet.
func (d *daemon) behind(s *series) (reading *sensors.Reading) {
	if traffic := d.series[s.reading.EntropyOf]; traffic != nil {
		return &traffic.reading
	}
	reading = &s.reading
	if way, ok := strings.CutPrefix(s.reading.Name, "net_"); ok {
		for _, kind := range []string{"tcpack_", "udp_", "dns_", "icmp_", "tcpsyn_"} {
			// Where the user has a service of the same name, the packets have the longer one.
			packets := cmp.Or(d.series[kind+"packets_"+way], d.series[kind+way])
			if packets != nil && packets.known() && packets.reading.Sources != nil &&
				(reading.Sources == nil || packets.reading.Sources.Events > reading.Sources.Events) {
				reading = &packets.reading
			}
		}
	}
	return reading
}
