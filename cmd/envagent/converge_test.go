package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"homeostat/internal/testutil/testenv"
)

const (
	// stranger is a user who plants links.
	stranger = 54321
	// convergenceSeeds is how many cases an ordinary run draws. HOMEOSTAT_SEEDS asks for more.
	convergenceSeeds = 12
)

// ruleShapes has, for each section, a rule's possible beginnings and then groups of options, of which
// one from each is drawn. AREA is the rule's own damaged tree, so that no two rules contradict each other.
var ruleShapes = map[string][][]string{
	"copy": {
		{"MASTER dest=AREA", "MASTER dest=AREA/a", "MASTER/a dest=AREA/a", "MASTER/b dest=AREA/b/c.log", "MASTER/c.log dest=AREA/"},
		{"", "type=checksum", "type=mtime", "force=true"}, {"", "r=2", "r=inf", "r=inf"}, {"", "purge=true"},
		{"", "mode=640", "mode=go-w", "mode=4755"}, {"", "OWNER"}, {"", "", "typecheck=false"}, {"", "timestamps=preserve"},
		{"", "backup=false", "backup=timestamp"}, {"", "", "exclude=b", "ignore=a", "include=*.log", "symlink=*.log", "size=<5"},
		{"", "", "linktype=relative", "linktype=absolute", "linktype=copy"},
	},
	"links": {
		{"AREA/a -> MASTER/a", "AREA/a ->! MASTER/b", "AREA/b/a ->! MASTER/c.log", "AREA +> MASTER", "AREA +>! MASTER r=inf", "AREA/a +> MASTER r=2"},
		{"", "type=relative", "type=absolute", "nofile=force", "nofile=kill"}, {"", "", "copy=*.log", "exclude=b"},
	},
	"tidy": {
		{"AREA", "AREA/a", "AREA/*"}, {"pattern=*", "pattern=*.log", "pattern=a", "pattern=* exclude=b"},
		{"", "age=3", "age=3 type=mtime", "size=empty"}, {"", "r=2", "r=inf"}, {"", "rmdirs=sub", "rmdirs=all"},
		{"", "dirlinks=delete", "links=tidy", "compress=true"},
	},
	"disable": {
		{"AREA/a", "AREA/*", "AREA/b dest=AREA/a", "AREA/c.log rotate=2", "AREA/* rotate=1", "AREA/b/a rotate=empty"},
		{"", "type=plain", "type=link", "size=>3"},
	},
	"files": {
		{"AREA", "AREA/a", "AREA/b/c.log"}, {"action=fixall", "action=fixplain", "action=fixdirs", "action=create", "action=warnall"},
		{"mode=644", "mode=o-rwx", "mode=u+rw,g+s"}, {"", "OWNER"}, {"", "r=1", "r=inf"}, {"", "exclude=b", "include=*.log"},
	},
	"directories": {{"AREA/a", "AREA/b/a/new"}, {"", "mode=750", "mode=1777"}, {"", "OWNER"}},
	"editfiles": {
		{"{ AREA/a", "{ AREA/c.log", "{ AREA/b/a"}, {"", "AutoCreate"}, {"", `DeleteLinesStarting "one"`, `HashCommentLinesContaining "two"`},
		{`AppendIfNoSuchLine "three"`, `PrependIfNoSuchLine "zero"`, `ReplaceAll "tw" With "TW"`}, {"}"},
	},
}

var fileSections = []string{"copy", "directories", "disable", "editfiles", "files", "links", "tidy"}

// object is one name of a drawn tree.
type object struct {
	path, kind, content string
	mode                os.FileMode
	old                 bool
}

// scenario is a policy, and the trees that it meets.
type scenario struct {
	policy  string
	objects []object
}

func drawScenario(t *rapid.T) scenario {
	s := scenario{policy: "control: actionsequence = ( " + strings.Join(fileSections, " ") + " )\n", objects: drawTree(t, "master", 0)}
	owner := fmt.Sprint("owner=", os.Geteuid())
	if os.Geteuid() == 0 {
		owner = fmt.Sprint("owner=", stranger)
	}
	for i, section := range append(fileSections, "copy", "copy", "links", "tidy", "tidy") {
		area := fmt.Sprint("area", i)
		words := []string{section + ":"}
		for _, choices := range ruleShapes[section] {
			words = append(words, rapid.SampledFrom(choices).Draw(t, "word"))
		}
		s.policy += strings.NewReplacer("AREA", "ROOT/"+area, "MASTER", "ROOT/master", "OWNER", owner).Replace(strings.Join(words, " ")) + "\n"
		s.objects = append(s.objects, drawTree(t, area, 0)...)
	}
	return s
}

func drawTree(t *rapid.T, path string, depth int) []object {
	o := object{
		path: path, kind: "folder", old: rapid.Bool().Draw(t, "old"),
		content: rapid.SampledFrom([]string{"one\n", "two\n", "one\ntwo", ""}).Draw(t, "content"),
		mode:    rapid.SampledFrom([]os.FileMode{0o644, 0o600, 0o777, 0o755 | os.ModeSetuid}).Draw(t, "mode"),
	}
	if depth > 0 {
		o.kind = rapid.SampledFrom([]string{"file", "folder", "file", "missing", "link", "folder", "planted", "pipe"}).Draw(t, "kind")
	}
	switch o.kind {
	case "link":
		o.content = rapid.SampledFrom([]string{"a", "b", "c.log", "nowhere"}).Draw(t, "target")
	case "planted":
		o.content = rapid.SampledFrom([]string{"bystander", "bystander/a"}).Draw(t, "target")
	}
	objects := []object{o}
	if o.kind == "folder" && depth < 3 {
		for _, name := range []string{"a", "b", "c.log"} {
			objects = append(objects, drawTree(t, filepath.Join(path, name), depth+1)...)
		}
	}
	return objects
}

func (s scenario) build(t *testing.T, root string) {
	writeFile(t, root+"/bystander/a", "one\n")
	for _, o := range s.objects {
		path := filepath.Join(root, o.path)
		switch {
		case o.kind == "folder":
			require.NoError(t, os.Mkdir(path, 0o755))
		case o.kind == "file":
			writeFile(t, path, o.content)
			require.NoError(t, os.Chmod(path, o.mode))
		case o.kind == "pipe":
			require.NoError(t, unix.Mkfifo(path, 0o644))
		case o.kind == "link":
			require.NoError(t, os.Symlink(o.content, path))
		case o.kind == "planted" && os.Geteuid() == 0:
			require.NoError(t, os.Symlink(filepath.Join(root, o.content), path))
			require.NoError(t, os.Lchown(path, stranger, stranger))
		}
	}
	longAgo := time.Now().AddDate(0, 0, -10)
	for _, o := range s.objects {
		if o.old && (o.kind == "file" || o.kind == "folder") {
			require.NoError(t, os.Chtimes(filepath.Join(root, o.path), longAgo, longAgo))
		}
	}
}

// A rule may fail, as when a folder is in a file's way. It must then fail without changing anything more.
func TestDrawnPoliciesConverge(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("HOMEOSTAT_SEEDS"))
	if err != nil {
		seeds = convergenceSeeds
	}
	binary, repaired := testenv.Binary(t, "envagent"), map[string]bool{}
	passed := 0
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			s, site := rapid.Custom(drawScenario).Example(seed), newSite(t, binary)
			s.build(t, site.root)
			site.setPolicy(s.policy)
			t.Log(s.policy)
			damaged, master, bystander := snapshot(t, site.top), snapshot(t, site.root+"/master"), snapshot(t, site.root+"/bystander")

			site.run("-n")
			require.Equal(t, damaged, snapshot(t, site.top), "the dry run changed something")

			for _, rule := range site.run("-K") {
				repaired[rule.Section] = repaired[rule.Section] || rule.Outcome == "repaired"
			}
			require.Equal(t, master, snapshot(t, site.root+"/master"), "a source was changed")
			require.Equal(t, bystander, snapshot(t, site.root+"/bystander"), "a planted link was followed")

			settled := snapshot(t, site.root)
			for _, rule := range site.run("-K") {
				require.NotEqual(t, "repaired", rule.Outcome, "%+v", rule)
			}
			require.Equal(t, settled, snapshot(t, site.root), "the second run changed something")
			passed++
		})
	}
	if passed >= convergenceSeeds {
		for _, section := range fileSections {
			require.True(t, repaired[section], "no drawn rule of %s repaired anything", section)
		}
	}
}
