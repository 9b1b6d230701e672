package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"homeostat/internal/text/suggest"
)

// source is the text of a settings file, and the problems found in it.
type source struct {
	path     string
	text     []byte
	problems []SettingsError
}

func (s *source) add(line int, text string) {
	s.problems = append(s.problems, SettingsError{s.path, line, text})
}

// check records err, if any, against a key.
func (s *source) check(err error, key ...string) {
	switch {
	case err == nil:
	case len(key) == 0:
		s.add(0, err.Error())
	default:
		s.add(s.line(0, key...), strings.Join(key, ".")+": "+err.Error())
	}
}

func (s *source) err() error {
	slices.SortStableFunc(s.problems, func(a, b SettingsError) int { return cmp.Compare(a.Line, b.Line) })
	var errs []error
	for _, p := range s.problems {
		errs = append(errs, p)
	}
	return errors.Join(errs...)
}

// decode reports whether the text could be read at all. Unknown keys leave it readable.
func (s *source) decode(into *file) bool {
	err := toml.NewDecoder(bytes.NewReader(s.text)).DisallowUnknownFields().Decode(into)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, e := range unknown.Errors {
			line, _ := e.Position()
			s.add(line, explainUnknown(e.Key()))
		}
		return true
	}
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := e.Position()
		s.add(line, explainMalformed(e)+s.pasteHint(line))
	} else {
		s.check(err)
	}
	return err == nil
}

// pasteHint names the characters that text picks up in a word processor or on a web page.
func (s *source) pasteHint(line int) string {
	lines := bytes.Split(s.text, []byte("\n"))
	if line >= 1 && line <= len(lines) && bytes.ContainsAny(lines[line-1], "\u00a0“”‘’") {
		return "; the line has a no-break space or curly quotes, so retype it with plain ones"
	}
	return ""
}

// resolve follows a key through the file's tables. It returns the type reached, and the part
// of the key that leads nowhere from it, or "" if the whole key is right.
func resolve(key []string) (reached reflect.Type, wrong string) {
	reached = reflect.TypeFor[file]()
	for _, part := range key {
		if reached.Kind() == reflect.Slice {
			reached = reached.Elem()
		}
		if reached.Kind() == reflect.Map {
			reached = reached.Elem()
			continue
		}
		field := slices.Index(keysOf(reached), strings.ToLower(part))
		if field < 0 {
			return reached, part
		}
		reached = fieldsOf(reached)[field].Type
	}
	return reached, ""
}

// fieldsOf returns the fields that are keys of a table.
func fieldsOf(table reflect.Type) []reflect.StructField {
	if table.Kind() != reflect.Struct {
		return nil
	}
	return slices.DeleteFunc(reflect.VisibleFields(table), func(f reflect.StructField) bool { return f.Anonymous })
}

func keysOf(table reflect.Type) (keys []string) {
	for _, field := range fieldsOf(table) {
		keys = append(keys, field.Tag.Get("toml"))
	}
	return keys
}

func explainUnknown(key []string) string {
	table, wrong := resolve(key)
	switch top := reflect.TypeFor[file](); {
	case wrong == "":
		return fmt.Sprintf("unknown key %q", strings.Join(key, "."))
	case table != top && slices.Contains(keysOf(top), wrong):
		return fmt.Sprintf("%q does not belong in this table; move it above the first [table]", wrong)
	case table == top && slices.Contains(keysOf(reflect.TypeFor[observableTable]()), wrong):
		return fmt.Sprintf("%q belongs in an [observable.NAME] table", wrong)
	}
	keys := keysOf(table)
	if nearest := suggest.Nearest(wrong, keys); suggest.Perhaps(wrong, keys) != "" || strings.HasPrefix(nearest, wrong) {
		return fmt.Sprintf("unknown key %q; did you mean %q?", wrong, nearest)
	} else if len(keys) == 0 {
		return fmt.Sprintf("unknown key %q", strings.Join(key, "."))
	}
	return fmt.Sprintf("unknown key %q; the keys here are %s", wrong, strings.Join(keys, ", "))
}

// explainMalformed says what a key takes, where the decoder would name a Go type.
func explainMalformed(e *toml.DecodeError) string {
	text := strings.TrimPrefix(e.Error(), "toml: ")
	wanted, wrong := resolve(e.Key())
	if len(e.Key()) == 0 || wrong != "" || !strings.HasPrefix(text, "cannot ") {
		return text
	}
	key := strings.Join(e.Key(), ".")
	if wanted == reflect.TypeFor[[]string]() && tableForms[key] == "" {
		return fmt.Sprintf(`%s: give a list, as in %s = ["one", "another"]`, key, e.Key()[len(e.Key())-1])
	}
	switch wanted.Kind() {
	case reflect.String:
		return key + `: give text in quotes; a duration needs its unit, as in "60s"`
	case reflect.Bool:
		return key + ": give true or false, without quotes"
	case reflect.Int64, reflect.Float64, reflect.Pointer:
		return key + ": give a number, without quotes"
	}
	if wanted.Kind() == reflect.Struct {
		text = "give one table, that starts with [" + key + "]"
	}
	return key + ": " + cmp.Or(tableForms[e.Key()[0]], text)
}

var tableForms = map[string]string{
	"holidays":    "give a list of dates, as in [2027-01-01, 2027-12-25]",
	"ports":       "give a [ports] table, with lines such as redis = 6379",
	"packets":     `give a [packets] table, with lines such as off = true or interfaces = ["eth0"]`,
	"measure":     "start each measure with [[measure]]",
	"scrape":      "start each endpoint with [[scrape]]",
	"notify":      "start each destination with [[notify]], and give severities and observables as lists",
	"maintenance": "start each window with [[maintenance]]",
	"observable":  "give a table for each, such as [observable.cpu]",
}

// line finds where a key is written, after skipping as many earlier uses. For a key in an
// inline table it finds the table.
func (s *source) line(skip int, key ...string) int {
	var parser unstable.Parser
	var table []string
	for parser.Reset(s.text); parser.NextExpression(); {
		expression := parser.Expression()
		var written []string
		if expression.Kind == unstable.KeyValue {
			written = slices.Clone(table)
		}
		line := 0
		for parts := expression.Key(); parts.Next(); {
			written = append(written, string(parts.Node().Data))
			line = parser.Shape(parts.Node().Raw).Start.Line
		}
		if expression.Kind != unstable.KeyValue {
			table = written
		} else if len(written) < len(key) && slices.Equal(written, key[:len(written)]) {
			return line
		}
		if slices.Equal(written, key) {
			if skip--; skip < 0 {
				return line
			}
		}
	}
	return 0
}
