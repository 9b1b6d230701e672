package reports

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/runlog"
)

func TestAHollowReportIsRefusedAndADenseOneIsNot(t *testing.T) {
	hollow := `{"records":[{"wrong":[{}` + strings.Repeat(",{}", 1000) + `]}]}`
	require.ErrorContains(t, json.Unmarshal([]byte(hollow), new(sentReport)), "more entries")

	least := runlog.Finding{Time: epoch, File: "/a", Line: 1, Section: "tidy", Object: `/"[,\`}
	dense := Report{
		Records: []runlog.Record{record(1, 1, slices.Repeat([]runlog.Finding{least}, 1000)...)},
		State:   &State{Classes: slices.Repeat([]string{"a"}, 10000)},
	}
	data, err := json.Marshal(dense)
	require.NoError(t, err)
	var got sentReport
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, dense, Report(got))
}

// A list of short strings that was weighed as structs would get an honest report refused.
func TestEveryListOfTextIsWeighedAsSuch(t *testing.T) {
	var walk func(key string, of reflect.Type)
	walk = func(key string, of reflect.Type) {
		switch kind := of.Kind(); {
		case kind == reflect.Slice && of.Elem().Kind() == reflect.String:
			assert.Contains(t, listsOfText, key)
		case kind == reflect.Slice, kind == reflect.Pointer:
			walk(key, of.Elem())
		case kind == reflect.Struct:
			for field := range of.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && name != "-" {
					walk(name, field.Type)
				}
			}
		}
	}
	walk("", reflect.TypeFor[Report]())
}
