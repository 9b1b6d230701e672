package main

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// fetcher is a host whose update.conf copies master into its inputs.
type fetcher struct {
	keyHolder
	master, inputs string
	wire           *relay
}

func newFetcher(t *testing.T) fetcher {
	f := fetcher{keyHolder: newKeyHolder(t)}
	f.master, f.wire = f.fileServer("hub", "admit: MASTER *")
	f.inputs = f.top + "/inputs"
	writeFile(t, f.inputs+"/update.conf", "control: actionsequence = ( copy ) IfElapsed = ( 0 )\ncopy: "+
		f.master+" dest="+f.inputs+" server=hub recurse=inf purge=true backup=false ignore=local\n")
	return f
}

// publish writes a policy that tells its version from two files. The second is imported by its full path,
// has a name of its own, and is sent after a large one.
func (f fetcher) publish(version string) {
	require.NoError(f.t, os.RemoveAll(f.master))
	writeFile(f.t, f.master+"/cfagent.conf", "control: main = ( "+version+" )\nimport: "+f.inputs+"/site/cf."+version+"\n")
	writeFile(f.t, f.master+"/data", strings.Repeat(version, 1<<20))
	writeFile(f.t, f.master+"/site/cf."+version, `alerts: !never:: "running $(main) with `+version+`"`)
}

func TestFetchedPolicyIsCheckedBeforeItReplacesTheLastGoodOne(t *testing.T) {
	t.Parallel()
	f := newFetcher(t)
	writeFile(t, f.inputs+"/local/notes", "mine")
	f.publish("v1")
	assert.Contains(t, f.exits(2, "run", "-n"), "would repair: "+f.inputs+": check and install a new policy (cfagent.conf, data, ")
	assert.Contains(t, f.exits(0, "run", "-K"), "running v1 with v1")
	assert.NotContains(t, f.exits(0, "run", "-K", "-I"), "repaired")

	for want, spoil := range map[string]func(){
		"mistake at " + f.inputs + "/site/cf.v2:1":  func() { writeFile(t, f.master+"/site/cf.v2", "copy: /a nonsense=1") },
		"mistake at " + f.inputs + "/update.conf:1": func() { writeFile(t, f.master+"/update.conf", "control: = =") },
		"has no cfagent.conf":                       func() { require.NoError(t, os.Remove(f.master+"/cfagent.conf")) },
		"others can write":                          func() { require.NoError(t, os.Chmod(f.master+"/site/cf.v2", 0o666)) },
	} {
		f.publish("v2")
		spoil()
		require.NoError(t, os.WriteFile(f.master+"/data", []byte(contentOf(t, f.inputs+"/data")), 0o644))
		require.NoError(t, os.Chmod(f.master+"/data", 0o755))
		output := f.exits(1, "run", "-K")
		assert.Contains(t, output, want)
		assert.Contains(t, output, "running v1 with v1")
		assert.Contains(t, snapshot(t, f.inputs+"/data"), "mode=100644")
		assert.NoDirExists(t, f.top+"/.inputs.new")
	}

	f.publish("v2")
	require.NoError(t, os.Chmod(f.master+"/data", 0o755))
	run := f.command("run", "-K", "-f", ".")
	run.Dir = f.inputs
	output, err := run.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "running v2 with v2")
	assert.Contains(t, snapshot(t, f.inputs+"/data"), "mode=100755")
	assert.NoFileExists(t, f.inputs+"/site/cf.v1")
	assert.FileExists(t, f.inputs+"/update.conf")
	assert.Equal(t, "mine", contentOf(t, f.inputs+"/local/notes"))
	assert.NoDirExists(t, f.top+"/.inputs.new")
}

func TestACutFetchLeavesNoMixOfTwoPolicies(t *testing.T) {
	t.Parallel()
	f := newFetcher(t)
	f.publish("v1")
	f.exits(0, "run", "-K")
	f.publish("v2")
	for _, limit := range []int64{0, 1 << 20} {
		f.wire.allow(limit)
		assert.Contains(t, f.exits(1, "run", "-K"), "running v1 with v1")
	}

	f.wire.allow(1 << 20)
	run := f.command("run", "-K")
	require.NoError(t, run.Start())
	<-f.wire.stalled
	f.wire.allow(math.MaxInt64)
	beside := f.exits(1, "run", "-K")
	assert.Contains(t, beside, "another run is fetching")
	assert.Contains(t, beside, "running v1 with v1")
	require.NoError(t, run.Process.Kill())
	require.Error(t, run.Wait())
	assert.Contains(t, contentOf(t, f.top+"/.inputs.new/cfagent.conf"), "v2")
	assert.Contains(t, f.exits(0, "run", "-K", "-f", f.inputs+"/cfagent.conf"), "running v1 with v1")

	assert.Contains(t, f.exits(0, "run", "-K"), "running v2 with v2")
	assert.NoDirExists(t, f.top+"/.inputs.new")
}

func TestPolicyIsFetchedIntoAMountPoint(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	unshare := testenv.NeedProgram(t, "unshare")
	if err := exec.CommandContext(t.Context(), unshare, "-m", "true").Run(); err != nil {
		testenv.Unavailable(t, "cannot make a mount namespace: %v", err)
	}
	f := newFetcher(t)
	writeFile(t, f.inputs+"/local/notes", "mine")
	for version, mounted := range map[string]string{"v1": f.inputs, "v2": f.inputs + "/local"} {
		f.publish(version)
		run := f.command("run", "-K")
		run.Path, run.Args = unshare, append([]string{unshare, "-m", "sh", "-c", `mount --bind "$0" "$0" && exec "$@"`, mounted}, run.Args...)
		output, err := run.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Contains(t, string(output), "running "+version+" with "+version)
		assert.Equal(t, "mine", contentOf(t, f.inputs+"/local/notes"))
		assert.NoDirExists(t, f.top+"/.inputs.new")
	}
}

func TestAFetchTurnsFilesIntoFoldersAndBackInOneRun(t *testing.T) {
	t.Parallel()
	f := newFetcher(t)
	f.publish("v1")
	for _, name := range []string{"site", "data/deep/file", "cfagent.conf/local"} {
		writeFile(t, f.inputs+"/"+name, "old")
	}
	assert.Contains(t, f.exits(0, "run", "-K"), "running v1 with v1")
	aside, _ := filepath.Glob(f.inputs + "/*.cf-moved")
	assert.Empty(t, aside)
	kept := regexp.MustCompile(`is kept as (.*/cfagent.conf)\n`).FindStringSubmatch(f.exits(0, "history"))
	require.NotNil(t, kept)
	assert.FileExists(t, kept[1]+"/local")
	assert.NotContains(t, f.exits(0, "run", "-K", "-I"), "repaired")
}

func TestAFetchStartsAfreshIfThePolicyChangesMeanwhile(t *testing.T) {
	t.Parallel()
	f := newFetcher(t)
	// The validator runs between the transfers of two files, and puts the next version in place once.
	f.publish("v2")
	require.NoError(t, os.Rename(f.master, f.top+"/next"))
	f.publish("v1")
	writeFile(t, f.top+"/switch", "cd "+f.top+"; test ! -d next || { mv "+f.master+" last; mv next "+f.master+"; }\n")
	writeFile(t, f.inputs+"/update.conf", contentOf(t, f.inputs+"/update.conf")+`validate="/bin/sh `+f.top+`/switch %s"`)
	assert.Contains(t, f.exits(0, "run", "-K"), "running v2 with v2")
	assert.DirExists(t, f.top+"/last")
	assert.NoFileExists(t, f.inputs+"/site/cf.v1")
}

func TestAFetchSparesProtectedRecords(t *testing.T) {
	t.Parallel()
	f := newFetcher(t)
	f.publish("v1")
	writeFile(t, f.master+"/hosts", "192.0.2.1 hub\n")
	f.exits(0, "run", "-K")
	writeFile(t, f.inputs+"/update.conf", contentOf(t, f.inputs+"/update.conf")+"records: "+f.inputs+`/hosts format=hosts protect="192.0.2.1 hub"`)
	f.publish("v2")
	output := f.exits(1, "run", "-K")
	assert.Contains(t, output, "the change is refused")
	assert.Contains(t, output, "running v1 with v1")
}
