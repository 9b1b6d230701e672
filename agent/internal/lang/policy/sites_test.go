package policy

import (
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/class/hostclass"
)

func TestSplitMakesAListOfACommandsOutputThatStaysData(t *testing.T) {
	scope := evaluate(t, load(t, `control: Split = ( ; ) l = ( ExecResult(/bin/echo "a;;b c") )
		shellcommands: "/bin/x $(l)" processes: "$(l)"`), testEnv())
	assert.Equal(t, "/bin/x «a»; /bin/x «b c»", show(rulesOf(t, scope, "shellcommands")))
	assert.Equal(t, "«a»«;»«»«;»«b c»", show(rulesOf(t, scope, "processes")))
}

func TestDomainCompletesAShortNamesClasses(t *testing.T) {
	for name, completed := range map[string]bool{"web": true, "web.example.net": false} {
		s := newScope(load(t, `control: domain = ( example.org ) classes: servers = ( web.example.org )`), testEnv())
		s.host = func() hostclass.Host { return hostclass.Host{Name: name} }
		s.walk()
		for _, class := range []string{"web_example_org", "example_org", "servers"} {
			assert.Equal(t, completed, s.IsSet(class), name+" "+class)
		}
	}
}

func TestAnImportSeesWhatEarlierImportsDefine(t *testing.T) {
	src := load(t, `import: solaris:: both any:: groups web:: both cf.$(role) !web:: other`,
		"groups", `classes: web = ( any ) control: role = ( shop )`,
		"both", `files: /both`, "cf.shop", `files: /shop`, "other", `files: /other`)
	assert.Equal(t, "/both; /shop", show(rulesOf(t, evaluate(t, src, testEnv()), "files")))
}

func TestColonsThatAreText(t *testing.T) {
	src := load(t, `control: actionsequence = ( editfiles ) urls = ( http://a:3142/x:http://b:80:81 ) alias = ( "root: me" )
		editfiles: { /f EditSplit ":" AppendIfNoSuchLine "$(urls)" AppendIfNoSuchLine "$(alias)" Append "$(alias)" }`)
	problems := Check(src, testEnv())
	require.Len(t, problems, 1)
	assert.Equal(t, "alias holds colons, so it is cut into a list here", problems[0].Problem)
	members, _ := evaluate(t, src, testEnv()).Members("urls")
	assert.Equal(t, []string{"http://a:3142/x", "http://b:80", "81"}, members)
}

func TestInterfacesAddresses(t *testing.T) {
	loopback, err := net.InterfaceByIndex(1)
	require.NoError(t, err)
	scope := evaluate(t, load(t, `control: i = ( `+loopback.Name+` )
		shellcommands: "${global.ipv4[$(i)]} $(ipv4_2[$(i)]) $(ipv4[absent0])"`), testEnv())
	assert.Equal(t, "«127.0.0.1» «127.0» $(ipv4[absent0])", show(rulesOf(t, scope, "shellcommands")))
}

func TestSnapshotLeavesToTheDiskOnlyTheImportsThatARunNames(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o700))
	require.NoError(t, os.WriteFile(dir+"/cf.role", []byte("classes: imported = ( any )"), 0o600))
	src := load(t, `control: role = ( ExecResult(/bin/echo role) ) import: `+dir+`/cf.$(role)`)
	assert.True(t, evaluate(t, src, testEnv()).IsSet("imported"))

	src = load(t, `import: `+dir+`/cf.role`, "method", "")
	assert.True(t, HasErrors(Check(src, testEnv())))
	assert.True(t, src.Has("/p/method"))
	assert.False(t, src.Has(dir+"/cf.role"))
}
