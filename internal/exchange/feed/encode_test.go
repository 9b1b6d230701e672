package feed

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/internal/state/statefile"
)

// fill draws every field by reflection, so that one which is added to Observable and not to the encoder fails the test.
func fill(t *rapid.T, v reflect.Value) {
	if rapid.IntRange(0, 3).Draw(t, "zero") == 0 {
		return
	}
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMilli(1.8e12 + 500*rapid.Int64Range(0, 3).Draw(t, "time")).UTC()))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case v.Kind() == reflect.Slice:
		for range rapid.IntRange(1, 3).Draw(t, "length") {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(t, v.Index(v.Len()-1))
		}
	case v.Kind() == reflect.String:
		v.SetString(rapid.OneOf(rapid.String(), rapid.StringMatching(`[ -~]*`)).Draw(t, "text"))
	case v.Kind() == reflect.Float64:
		v.SetFloat(rapid.Float64().Draw(t, "number"))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(rapid.Int64().Draw(t, "integer"))
	}
}

func TestObservablesAreEncodedAsByTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := document{Feed: Feed{Observables: []Observable{}}}
		fill(t, reflect.ValueOf(&doc.Observables).Elem())
		for i, o := range doc.Observables {
			doc.Observables[i].Classes = append([]Class{}, o.Classes...) // Ours is never null.
		}
		decoded := func(v any) (members map[string]any) {
			data, err := statefile.Marshal(1, v)
			require.NoError(t, err)
			_, err = statefile.Unmarshal(data, 1, &members)
			require.NoError(t, err)
			delete(members, "crc32")
			return members
		}
		require.Equal(t, decoded(doc), decoded(outgoing{document: doc, buffer: new([]byte)}))
	})
}
