package recordfile

import (
	"slices"
	"strings"
)

// record is a line that a format can read.
type record struct {
	line  string
	spans []Span
	// values has every field, in the form in which it is compared. One that is left out is empty.
	values []string
	key    []string
	// name is the first part of the key as the line has it, which may be an alias.
	name string
	// words are the records that a list stands for, one for each word. It is nil for any other record.
	words []record
	// commented is true if a comment follows the fields.
	commented bool
}

// read judges no types, so that a record with a bad value can be mended.
func (f *Format) read(line string) (record, bool) {
	body := line[:f.commentAt(line)]
	r := record{line: line, spans: f.cut(body), commented: len(body) < len(line)}
	if r.spans == nil {
		return r, false
	}
	if slices.Contains(f.uncommented, f.spelling(r.field(0))) {
		r.spans, r.commented = f.cut(line), false
	}
	r.values = make([]string, len(f.fields))
	for i := range r.spans {
		if r.values[i] = r.field(i); f.fields[i].kind.loose {
			r.values[i] = strings.Join(strings.Fields(r.values[i]), " ")
		}
	}
	r.name = f.spelling(r.values[f.key[0]])
	for _, i := range f.key {
		r.values[i] = f.mainName(r.values[i])
		r.key = append(r.key, r.values[i])
	}
	last := len(r.values) - 1
	if f.normalize != nil {
		r.values[last] = f.normalize(r.key[0], r.values[last])
	}
	if f.keyOf != nil {
		r.key = f.keyOf(r.values)
	}
	if f.alias == nil {
		r.name = r.key[0]
	}
	if slices.Contains(f.repeats, r.key[0]) {
		argument, _, _ := strings.Cut(strings.ReplaceAll(r.values[last], "\t", " "), " ")
		r.key = append(r.key, argument)
	}
	if slices.Contains(f.lists, r.key[0]) {
		r.words = f.wordsOf(r)
	}
	return r, r.key[0] != ""
}

func (f *Format) mainName(key string) string {
	if key = f.spelling(key); f.alias != nil {
		return f.alias(key)
	}
	return key
}

// wordsOf splits a record whose fields are a key and a list.
func (f *Format) wordsOf(r record) []record {
	var words []record
	for _, argument := range arguments(r.field(1)) {
		at := Span{r.spans[1].Start + argument.Start, r.spans[1].Start + argument.End}
		key := []string{r.key[0], f.normalize(r.key[0], r.line[at.Start:at.End])}
		words = append(words, record{line: r.line, spans: []Span{r.spans[0], at}, values: key, key: key, name: r.name})
	}
	return words
}

// parts are the words of a list, or else the record itself.
func (r record) parts() []record {
	if r.words != nil {
		return r.words
	}
	return []record{r}
}

// without returns a list's line less some of its words. stays is false if none is left.
func (r record) without(goes func(record) bool) (line string, stays bool) {
	line = r.line[:r.spans[1].Start]
	for i, word := range r.words {
		if goes(word) {
			continue
		}
		if stays {
			line += r.line[r.words[i-1].spans[1].End:word.spans[1].Start]
		}
		line, stays = line+word.field(1), true
	}
	return line + r.line[r.spans[1].End:], stays
}

func (r record) field(i int) string { return r.line[r.spans[i].Start:r.spans[i].End] }

// commentAt returns where the line's comment starts, or its length.
func (f *Format) commentAt(line string) int {
	first := skipBlanks(line, 0)
	var quote byte
	for i := first; i < len(line) && (i == first || f.inline); i++ {
		switch c := line[i]; {
		case quote != 0:
			if c == '\\' && quote == '"' {
				i++
			} else if c == quote {
				quote = 0
			}
		case (i == first || f.tight || line[i-1] == ' ' || line[i-1] == '\t') && f.startsComment(line[i:]):
			return i
		case !f.tight && (c == '"' || c == '\''):
			quote = c
		}
	}
	return len(line)
}

func (f *Format) startsComment(text string) bool {
	return slices.ContainsFunc(f.comments, func(start string) bool { return strings.HasPrefix(text, start) })
}

// check judges the types of a record's fields.
func (f *Format) check(r record) error {
	for i := range r.spans {
		name, kind := f.fields[i].name, f.fields[i].kind
		if own, ok := f.values[r.key[0]]; ok && i == len(f.fields)-1 {
			name, kind = r.field(f.key[0]), own
		}
		if err := kind.check(name, r.field(i), f.ignoreCase); err != nil {
			return err
		}
	}
	if f.verify != nil {
		return f.verify(r.values)
	}
	return nil
}

// reworded gives a record another's values, and keeps its spacing and its comment.
func (f *Format) reworded(old, wanted record) string {
	line := old.line[:old.spans[0].Start]
	for i := range wanted.spans {
		spacing, text := wanted, wanted
		if i < len(old.spans) {
			if spacing = old; old.values[i] == wanted.values[i] {
				text = old
			}
		}
		if i > 0 {
			line += spacing.line[spacing.spans[i-1].End:spacing.spans[i].Start]
		}
		line += text.field(i)
	}
	ending := old
	if wanted.commented && !old.commented {
		ending = wanted
	}
	line += ending.line[ending.spans[len(ending.spans)-1].End:]
	// An open quote in the new value, for one, would swallow the old comment.
	if again, ok := f.read(line); !ok || !slices.Equal(again.values, wanted.values) {
		return wanted.line
	}
	return line
}
