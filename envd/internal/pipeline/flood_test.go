package pipeline_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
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
