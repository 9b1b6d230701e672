package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// partner is a host that serves, and sets the class of its name in its runs.
type partner struct {
	keyHolder
	name, key, address string
	server             *exec.Cmd
	await              func(string) string
}

// newPartner takes the control section of cfservd.conf.
func newPartner(t *testing.T, binary, name, control string) partner {
	p := partner{keyHolder: keyHolder{t: t, binary: binary, top: t.TempDir()}, name: name}
	p.input("cfservd.conf", "control: "+control+"\n")
	p.server, p.await = p.serve("--listen", "127.0.0.1:0")
	words := strings.Fields(p.await("serving on "))
	p.address, p.key = words[0], words[len(words)-1]
	return p
}

// input writes a file of the policy, with TOP standing for the host's own folder.
func (p partner) input(name, text string) {
	writeFile(p.t, p.top+"/inputs/"+name, strings.ReplaceAll(text, "TOP", p.top))
}

func (p partner) meet(others ...partner) {
	for _, other := range others {
		p.exits(0, "key", "trust", other.name, other.key, "--address", other.address)
		other.exits(0, "key", "trust", p.name, p.key, "--address", p.address)
	}
}

func (p partner) run(code int, flags ...string) string {
	p.t.Helper()
	return p.exits(code, append([]string{"run", "-D", p.name}, flags...)...)
}

func (p partner) stop() {
	require.NoError(p.t, p.server.Process.Kill())
	_ = p.server.Wait()
}

func (p partner) read(name string) string {
	text, err := os.ReadFile(p.top + "/" + name)
	require.NoError(p.t, err)
	return string(text)
}

func (p partner) boards() []string {
	paths, err := filepath.Glob(p.top + "/state/agent/board-*")
	require.NoError(p.t, err)
	return paths
}

// The example of section 11 of Burgess's overview of cfengine. Only actionsequence is added, and /tmp is moved.
const (
	paperUpdate = "control:\nMethodPeers = ( client1 client2 )\n"
	paperPolicy = `control: actionsequence = ( methods )
methods:
client_host||server_host::
MethodExample("Service request",parameter)
action=cf.methodtest
server=server_host
returnclasses=ready
returnvars=retval
ifelapsed=120
expireafter=720
alerts:
MethodExample_ready::
"Service returned: $(MethodExample.retval)"
`
	paperMethod = `control:
MethodName          = ( MethodExample )
MethodParameters    = ( value1 value2 )
MethodAccess      = ( patterns )
var1 = ( "${value1}...and get it back" )
actionsequence = ( editfiles )
classes:
    moduleresult = ( any )
    ready = ( any )
editfiles:
{ TOP/file1
AutoCreate
AppendIfNoSuchLine "Important data...${value2}"
}
alerts:
moduleresult::
    ReturnVariables("${var1}")
    ReturnClasses(ready)
`
	paperAnswer = "Service returned: Service request...and get it back\n"
)

func paperHosts(t *testing.T, names ...string) (server partner, clients []partner) {
	binary := testenv.Binary(t, "envagent")
	server = newPartner(t, binary, "server_host", "")
	server.input("update.conf", paperUpdate)
	server.input("cfagent.conf", paperPolicy)
	server.input("cf.methodtest", paperMethod)
	for _, name := range names {
		client := newPartner(t, binary, name, "")
		client.input("cfagent.conf", paperPolicy)
		server.meet(client)
		client.name = "client_host"
		clients = append(clients, client)
	}
	return server, clients
}

func TestThePapersRemoteMethod(t *testing.T) {
	t.Parallel()
	server, clients := paperHosts(t, "client1", "client2", "outsider")
	first, second, outsider := clients[0], clients[1], clients[2]
	assert.Empty(t, server.run(0), "looking at empty boards must not start ifelapsed")
	assert.Contains(t, first.run(0, "-n"), "a real run would post a request for server_host")
	assert.Empty(t, first.boards())

	assert.Empty(t, first.run(0))
	assert.Empty(t, outsider.run(0))
	assert.Contains(t, first.run(0, "-I"), "waiting for the reply of server_host")
	assert.Regexp(t, `(?s)client1 asks for MethodExample.*would repair`, server.run(0, "-n"))
	assert.NoFileExists(t, server.top+"/file1")
	assert.Empty(t, server.boards())

	assert.Empty(t, server.run(0))
	assert.Equal(t, "Important data...parameter\n", server.read("file1"))
	require.NoError(t, os.Remove(server.top+"/file1"))
	server.run(0, "-K")
	assert.NoFileExists(t, server.top+"/file1", "a request is carried out once")

	assert.Contains(t, first.run(0, "-n"), paperAnswer)
	assert.Equal(t, paperAnswer, first.run(0))
	assert.Empty(t, first.run(0))
	assert.Empty(t, first.boards(), "ifelapsed holds the next request back")
	assert.Empty(t, outsider.run(0))
	assert.Empty(t, server.run(0))
	assert.Empty(t, server.boards(), "a reply that was fetched is taken down")

	first.run(0, "-K")
	second.run(0)
	output := server.run(0, "-I")
	assert.NotContains(t, output, "client1 asks", "the server keeps its own ifelapsed, for each client")
	assert.Contains(t, output, "client2 asks")
	assert.FileExists(t, server.top+"/file1")
	assert.Equal(t, paperAnswer, second.run(0))
}

func TestARemoteMethodNeedsBothInvitations(t *testing.T) {
	t.Parallel()
	server, clients := paperHosts(t, "client1")
	client := clients[0]
	client.run(0)
	for _, c := range []struct{ old, new, told string }{
		{"client_host||server_host", "client_host", "client_host does not hold"},
		{"MethodExample(", "Another(", "kept: Another"},
		{",parameter", ",other", "client1 asks for MethodExample with arguments that no invitation accepts"},
	} {
		server.input("cfagent.conf", strings.Replace(paperPolicy, c.old, c.new, 1))
		assert.Contains(t, server.run(0, "-v"), c.told)
	}
	server.input("cfagent.conf", paperPolicy)
	server.input("update.conf", "control:\n")
	assert.Contains(t, server.run(0, "-I"), "MethodPeers names no trusted peer")
	server.input("update.conf", paperUpdate)
	server.exits(0, "key", "forget", "client1")
	server.exits(0, "key", "trust", "client1", client.key)
	assert.Contains(t, server.run(0), "client1 has no address")
	server.exits(0, "key", "revoke", "client1")
	assert.Regexp(t, "MethodPeers: .*client1.*revoked", server.run(0))
	assert.NoFileExists(t, server.top+"/file1")

	client.exits(0, "key", "forget", "server_host")
	assert.Regexp(t, "server_host.*not trusted", client.run(1))
}

func TestOnlyWhatBothDeclareCrossesAndOnlyAsData(t *testing.T) {
	t.Parallel()
	binary := testenv.Binary(t, "envagent")
	server, client := newPartner(t, binary, "store", ""), newPartner(t, binary, "web", "")
	server.meet(client)
	server.input("cfagent.conf", `control: actionsequence = ( methods ) MethodPeers = ( web store )
methods: Echo(*,"from $(host)") action=cf.echo server=`+server.key+` sendclasses=a,b returnvars=echo,extra returnclasses=x,y`)
	server.input("cf.echo", `control: MethodName = ( Echo ) MethodParameters = ( text from ) secret = ( hidden )
  actionsequence = ( shellcommands ) AddClasses = ( x y z )
shellcommands: "/bin/echo $(text) > TOP/heard" useshell=true
alerts:
  a:: "has a"
  b|c:: "leaked"
  x:: ReturnVariables("$(text)","$(secret)","$(secret)") ReturnClasses(x,y,z)`)
	client.input("argument", "$(secret):a; touch "+server.top+"/made `id`")
	client.input("cfagent.conf", `control: actionsequence = ( methods ) secret = ( mine ) text = ( ReadFile(TOP/inputs/argument,500) )
methods: Echo($(text),"from elsewhere") action=cf.other server=store forcereplyto=10.0.0.1
  sendclasses=a,c returnvars=more,echo returnclasses=x,z define=repaired
alerts:
  Echo_x.repaired:: "[$(Echo.echo)] $(Echo.extra) $(Echo.more)"
  Echo_y|Echo_z:: "leaked"`)
	assert.Contains(t, client.exits(0, "check"), "forcereplyto= has no effect")
	client.run(0, "-D", "a,b,c")
	assert.Equal(t, "has a\n", server.run(0, "-D", "b"))
	sent := client.read("inputs/argument")
	assert.Equal(t, sent+"\n", server.read("heard"))
	assert.NoFileExists(t, server.top+"/made")
	output := client.run(0)
	assert.Contains(t, output, "["+sent+"] $(Echo.extra) $(Echo.more)\n")
	assert.NotContains(t, output, "leaked")
}

func TestARemoteMethodFailsOrExpiresAloud(t *testing.T) {
	t.Parallel()
	server, clients := paperHosts(t, "client1")
	client := clients[0]
	client.run(0)
	server.input("cf.methodtest", strings.Replace(paperMethod, "TOP/file1", "TOP/inputs", 1))
	server.run(1)
	output := client.run(1)
	assert.Contains(t, output, "the method failed on server_host")
	assert.NotContains(t, output, "Service returned")
	assert.NotContains(t, output, server.top)

	client.run(0, "-K")
	backdate(t, client.boards()[0], "time|expires")
	assert.NotContains(t, server.run(0, "-K", "-I"), "asks for")
	assert.Contains(t, client.run(1), "server_host did not answer within 12h")

	client.run(0, "-K")
	server.stop()
	assert.Contains(t, client.run(0, "-I"), "cannot reach server_host")
	client.stop()
	assert.Contains(t, server.run(0, "-I"), "cannot reach client1")
}

func TestFriendStatusReportsSilentPeers(t *testing.T) {
	t.Parallel()
	binary := testenv.Binary(t, "envagent")
	hub, near, far := newPartner(t, binary, "hub", ""), newPartner(t, binary, "near", ""), newPartner(t, binary, "far", "")
	hub.input("cfagent.conf", "alerts: all:: FriendStatus(0) !all:: FriendStatus(24)")
	assert.Empty(t, hub.run(0, "-K", "-D", "all"))
	hub.meet(near, far)
	assert.Empty(t, hub.run(0, "-K"), "a new peer is not yet late")

	backdate(t, hub.top+"/state/agent/peers.json", "added")
	hub.exits(1, "poke", "near")
	assert.Regexp(t, `^far has not been seen since it was trusted on 20..-.*\n$`, hub.run(0, "-K"))
	assert.Regexp(t, `^far has not .*\nnear was last seen on .*\n$`, hub.run(0, "-K", "-D", "all"))
	hub.exits(0, "key", "revoke", "far")
	assert.Empty(t, hub.run(0, "-K"))
}

// backdate moves some times of a state file to 2004. As in any edit by hand, the checksum has to go.
func backdate(t *testing.T, path, members string) {
	t.Helper()
	text := regexp.MustCompile(`,"crc32":"\w+"`).ReplaceAllString(contentOf(t, path), "")
	writeFile(t, path, regexp.MustCompile(`"(`+members+`)":"[^"]+`).ReplaceAllStringFunc(text, func(member string) string {
		name, value, _ := strings.Cut(member, `":"`)
		at, err := time.Parse(time.RFC3339, value)
		require.NoError(t, err)
		return name + `":"` + at.Add(-20*365*24*time.Hour).Format(time.RFC3339Nano)
	}))
}
