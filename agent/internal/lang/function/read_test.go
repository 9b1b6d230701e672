package function_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

func TestFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	const clean = "# staff\nada : 1:x # first\n\n  bob:2\n"
	for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSuffix(clean, "\n")} {
		w := newWorld(t)
		w.write("f", content)
		for call, want := range map[string][]string{
			"ReadFile(@/f)":                  {strings.TrimSuffix(clean, "\n")},
			"ReadFile(@/f,4)":                {"# st"},
			"ReadList(@/f,lines,#,1000)":     {"ada : 1:x", "bob:2"},
			"ReadArray(@/f,autokey,:,#,100)": {"[1]=ada", "[2]=1", "[3]=x", "[4]=bob", "[5]=2"},
			"ReadArray(@/f,textkey,:,#,100)": {"[ada]=1:x", "[bob]=2"},
			"ReadTable(@/f,autokey,:,#,100)": {"[1][1]=ada", "[1][2]=1", "[1][3]=x", "[2][1]=bob", "[2][2]=2"},
			"ReadTable(@/f,textkey,:,#)":     {"[ada][1]=1", "[ada][2]=x", "[bob][1]=2"},
			"A(k,v,w)":                       {"[k]=v,w"},
		} {
			assert.Equal(t, want, texts(w.call(call)), call)
		}
		assert.Equal(t, data("bob:2"), w.call("ReadList(@/f,lines,#)").Values[1])
	}
}

func TestWhatCannotBeReadWholeIsSaid(t *testing.T) {
	w := newWorld(t)
	w.write("paths", "/srv/a\n/srv/b/cache\n")
	result, warning := w.try("ReadList(@/paths,lines,#,13)")
	assert.Equal(t, []string{"/srv/a"}, texts(result), "/srv/b is only half a line")
	assert.Contains(t, warning, "more than 13 bytes")

	w.write("long", strings.Repeat("a\n", 100_001))
	require.NoError(t, syscall.Mkfifo(w.dir+"/pipe", 0o600))
	for file, want := range map[string]string{"long": "more than 100000 entries", "none": "does not exist", "pipe": "pipe", ".": w.dir} {
		result, warning = w.try("ReadList(@/" + file + ",lines,#)")
		assert.Empty(t, result.Values, file)
		assert.Contains(t, warning, want)
	}
}

func TestALinkThatAUserPlantedIsNotRead(t *testing.T) {
	testenv.NeedRoot(t)
	w := newWorld(t)
	require.NoError(t, os.Symlink(w.write("secret", "swordfish"), w.dir+"/link"))
	assert.Equal(t, []string{"swordfish"}, texts(w.call("ReadFile(@/link)")))
	require.NoError(t, os.Lchown(w.dir+"/link", 65534, 65534))
	result, warning := w.try("ReadFile(@/link)")
	assert.Equal(t, []string{""}, texts(result))
	assert.Contains(t, warning, "another user")
}

func TestPartitions(t *testing.T) {
	w := newWorld(t)
	w.write("hosts", "a\nb\nnode07.example.net # another site's\nd\nNODE07\nf\ng\n")
	assert.Equal(t, []string{"d"}, texts(w.call("SelectPartitionLeader(@/hosts,#,first,3)")))
	assert.Equal(t, []string{"d", "f"}, texts(w.call("SelectPartitionNeighbours(@/hosts,#,first,3)")))
	assert.Equal(t, []string{"f", "g"}, texts(w.call("SelectPartitionNeighbors(@/hosts,#,first,4)")))
	drawn := map[string]bool{}
	for range 50 {
		drawn[w.call("SelectPartitionLeader(@/hosts,#,random,3)").Values[0].Text] = true
	}
	assert.Equal(t, map[string]bool{"d": true, "NODE07": true, "f": true}, drawn)

	w.host.Name = "stranger"
	_, warning := w.try("SelectPartitionLeader(@/hosts,#,first,3)")
	assert.Contains(t, warning, "stranger is not listed")
}

func TestReadTCP(t *testing.T) {
	w := newWorld(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			request, _ := bufio.NewReader(conn).ReadString('\n')
			fmt.Fprint(conn, "got ", request)
			if request == "stay\n" {
				_, _ = io.Copy(io.Discard, conn)
			}
			conn.Close()
		}
	}()
	start := fmt.Sprintf("ReadTCP(127.0.0.1,%d,", listener.Addr().(*net.TCPAddr).Port)
	assert.Equal(t, data("got ping"), w.call(start + "ping\n,100)").Values[0])
	assert.Equal(t, []string{"got p"}, texts(w.call(start+"ping\n,5)")))
	assert.Equal(t, []string{"got stay"}, texts(w.call(start+"stay\n,100)")))

	require.NoError(t, listener.Close())
	result, warning := w.try(start + "ping\n,100)")
	assert.Equal(t, []string{""}, texts(result))
	assert.Contains(t, warning, "refused")
}
