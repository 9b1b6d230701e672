package pipeline_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
	"homeostat/learn"
)

func TestConnectionsLeadOnlyIfMoreWorkArrives(t *testing.T) {
	observables := []series.Observable{{Name: "cpu"}, {Name: "wwws_in", Resource: series.Connections}, {Name: "net_out", Resource: series.Bandwidth}}
	for _, c := range []struct {
		trouble string
		factors [3]float64
		cause   string
	}{
		{"a flood", [3]float64{9, 3, 3}, "wwws_in"},
		{"connections pile up behind a hog", [3]float64{9, 3, 1}, "cpu"},
		{"a backup is sent", [3]float64{9, 1, 3}, "cpu"},
	} {
		p := pipeline.New(pipeline.Settings{Incidents: incident.DefaultPolicy(time.UTC), Rules: func(series.Observable) pipeline.Rules { return pipeline.Rules{} }})
		noise, calm := rand.New(rand.NewPCG(1, 1)), 3*24*60
		var round *pipeline.Round
		for minute := range calm + 4 {
			in := pipeline.Input{Interval: time.Minute}
			in.Time = monday.Add(time.Duration(minute) * time.Minute)
			for i, o := range observables {
				value := 100 + 5*noise.NormFloat64()
				if minute >= calm {
					value *= c.factors[i]
				}
				in.Readings = append(in.Readings, o.Is(value))
			}
			round = p.Step(&in)
		}
		if causes := round.Host().Causes; assert.NotEmpty(t, causes, c.trouble) {
			assert.Equal(t, c.cause, causes[0], c.trouble)
		}
	}
}

func TestALeakingServiceLeadsThoughTheHostsMemoryIsTheNewerTrouble(t *testing.T) {
	host := series.Observable{Name: "mem_used", Resource: series.Memory, MinChange: 800}
	service := series.Observable{Name: series.ServiceMemory, Resource: series.Memory}.Of(series.Subject{Kind: series.Service, Name: "shop", Label: "shop"})
	p := pipeline.New(pipeline.Settings{Incidents: incident.DefaultPolicy(time.UTC), Rules: func(o series.Observable) pipeline.Rules {
		return pipeline.Rules{Learning: learn.Settings{MinChange: o.MinChange}}
	}})
	noise, calm, followed := rand.New(rand.NewPCG(1, 1)), 3*24*60, false
	for minute := range calm + 240 {
		leaked := 15 * float64(max(0, minute-calm))
		verdict := p.Step(&pipeline.Input{
			Time: monday.Add(time.Duration(minute) * time.Minute), Interval: time.Minute,
			Readings: []series.Reading{host.Is(2500 + leaked + 30*noise.NormFloat64()), service.Is(50 + leaked + 2*noise.NormFloat64())},
		}).Host()
		if minute > calm+15 && assert.NotEmpty(t, verdict.Causes) {
			followed = followed || len(verdict.Causes) > 1
			assert.Contains(t, verdict.Summary, "svc_mem_shop rose", "after %d minutes", minute-calm)
		}
	}
	assert.True(t, followed)
}
