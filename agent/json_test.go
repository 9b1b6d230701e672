package agent_test

import (
	"encoding"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/agent"
	"homeostat/agent/fleet"
)

// jsonKeys has, for each key, the types that it is printed with, and a field of each.
type jsonKeys map[string]map[string]string

// shape returns the JSON type of t, and notes the keys within it.
func (keys jsonKeys) shape(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return "string"
	case kind == reflect.Bool:
		return "boolean"
	case kind == reflect.Pointer:
		return keys.shape(t.Elem())
	case kind == reflect.Slice, kind == reflect.Array:
		return "array of " + keys.shape(t.Elem())
	case kind == reflect.Map:
		keys.shape(t.Elem())
		return "object"
	case kind != reflect.Struct:
		return "number"
	}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			if keys[key] == nil {
				keys[key] = map[string]string{}
			}
			keys[key][keys.shape(field.Type)] = t.String() + "." + field.Name
		}
	}
	return "object"
}

func TestAKeyHasOneTypeInAllReports(t *testing.T) {
	keys := jsonKeys{}
	for _, report := range []any{
		agent.CheckReport{}, agent.Classes{}, agent.Decision{}, fleet.HostsReport{}, fleet.WrongReport{}, fleet.DigestReport{}, agent.HistoryReport{}, agent.UndoReport{}, fleet.Invitation{},
		fleet.JoinReport{}, fleet.LeftoversReport{}, agent.PauseStatus{}, fleet.Peer{}, fleet.Poked{}, fleet.RevisionLogReport{}, fleet.RolloutReport{}, agent.RunReport{},
		agent.ScheduledRun{}, fleet.SwitchReport{}, agent.VerifyReport{},
	} {
		keys.shape(reflect.TypeOf(report))
	}
	for key, types := range keys {
		assert.Len(t, types, 1, key)
	}
	assert.Contains(t, keys["host"], "string")
	assert.NotContains(t, keys, "end", "it is a time in envd's evidence")
}
