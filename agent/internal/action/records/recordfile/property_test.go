package recordfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var (
	shapes = map[string]string{
		"services": "%s %d/tcp", "hosts": "192.0.2.%[2]d\t%[1]s", "fstab": "dev%[2]d /%[1]s xfs rw", "sysctl": "%s = %d",
		"sshd": "%s %d", "keyvalue": "%s=%d", "keyword": "%s  %d",
	}
	keys  = strings.Fields("a b c d e f g h")
	noise = []string{"", "# note", "#a 1", "junk", "Match", "#" + blockBegins, "#" + blockEnds}
)

// Files are unsorted, and have duplicates, junk, and blocks that someone has edited.
func TestAnyOrderGivesTheSameBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(BuiltInNames()).Draw(t, "format")
		f, key := BuiltIn(name), rapid.SampledFrom(keys)
		someRecord := func(t *rapid.T, key string) string {
			return fmt.Sprintf(shapes[name], key, rapid.IntRange(1, 3).Draw(t, "value"))
		}
		lines := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(noise), rapid.Custom(func(t *rapid.T) string {
			if name == "fstab" && rapid.Bool().Draw(t, "below") {
				return someRecord(t, key.Draw(t, "key")+"/below")
			}
			return someRecord(t, key.Draw(t, "key"))
		})), 0, 14).Draw(t, "lines")
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		before := "# head" + newline + strings.Join(lines, newline)

		var all []Claim
		for _, k := range rapid.SliceOfNDistinct(key, 1, 6, rapid.ID).Draw(t, "keys") {
			c := claims(t, f, "+"+someRecord(t, k))[0]
			if rapid.Bool().Draw(t, "retract") {
				c = claims(t, f, "-"+c.Bucket())[0]
			}
			all = append(all, c)
		}
		after, stepwise := f.Apply(before, all), before
		for _, c := range rapid.Permutation(all).Draw(t, "order") {
			stepwise = f.Apply(stepwise, []Claim{c})
		}
		require.Equal(t, after, stepwise)
		require.Equal(t, after, f.Apply(after, all), "a second run")

		d := f.parse(after)
		for _, c := range all {
			if found := d.concerning(c); c.Verb == Retract {
				require.Empty(t, found)
			} else {
				require.Len(t, found, 1)
				require.Equal(t, c.record.values, found[0].values)
			}
		}
		old := f.parse(before)
		require.Equal(t, old.tail, d.tail)
		had, has := unclaimed(old, all), unclaimed(d, all)
		if strings.Contains(before, blockBegins) { // Records that were put in a block by hand get sorted.
			require.ElementsMatch(t, had, has)
		} else {
			require.Equal(t, had, has)
		}
	})
}

func unclaimed(d document, all []Claim) []string {
	var texts []string
	for _, l := range d.lines {
		claimed := slices.ContainsFunc(all, func(c Claim) bool { return c.concerns(record{key: l.key}) })
		if !claimed && l.text != "#"+blockBegins && l.text != "#"+blockEnds {
			texts = append(texts, l.text)
		}
	}
	return texts
}

func TestMountPointsFollowTheirParents(t *testing.T) {
	f := BuiltIn("fstab")
	rapid.Check(t, func(t *rapid.T) {
		content := ""
		for _, point := range rapid.Permutation(strings.Fields("/ /a /a/b /a/b/c /a-b /a/d /z /z/a")).Draw(t, "points") {
			text := "dev " + point + " xfs rw"
			c := claims(t, f, "+"+text)
			hasChild := slices.ContainsFunc(f.parse(content).lines, func(l line) bool { return f.mustPrecede(line{key: c[0].record.key, values: c[0].record.values}, l) })
			if !hasChild && rapid.Bool().Draw(t, "by hand") {
				content += text + "\n"
			}
			content = f.Apply(content, c)
		}
		lines := f.parse(content).lines
		for i, upper := range lines {
			require.False(t, slices.ContainsFunc(lines[:i], func(l line) bool { return f.mustPrecede(upper, l) }), content)
		}
	})
}

func TestAnyAcceptedAssertionConverges(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("aa11  \t=/#;\"'\\-")), 0, 9, -1)
	rapid.Check(t, func(t *rapid.T) {
		f := BuiltIn(rapid.SampledFrom([]string{"sysctl", "sshd", "keyvalue", "keyword"}).Draw(t, "format"))
		start := rapid.SampledFrom([]string{"a ", "a=", ""})
		c, err := f.Claim(Assert, start.Draw(t, "key")+text.Draw(t, "claim"))
		if err != nil {
			t.Skip()
		}
		after := f.Apply(start.Draw(t, "key")+text.Draw(t, "line"), []Claim{c})
		d := f.parse(after)
		require.Len(t, d.concerning(c), 1)
		require.Equal(t, after, f.Apply(after, []Claim{c}))
	})
}
