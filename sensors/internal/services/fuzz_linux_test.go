package services

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/proc"
	"homeostat/sensors/internal/sensing"
)

func FuzzKill(f *testing.F) {
	f.Add(`oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),oom_memcg=/a,task_memcg=/a\x5cx2db.service,task=a,b,pid=42,uid=0`)
	f.Add("Out of memory: Killed process 42 (a) b) total-vm:1kB")
	f.Fuzz(func(t *testing.T, message string) {
		if k, ok := parseKill([]byte(message)); ok {
			require.Regexp(t, `^\d+$`, k.pid)
			require.NotEmpty(t, k.why)
			require.Less(t, len(k.cgroup)+len(k.name), len(message))
		}
	})
}

func FuzzCgroupFiles(f *testing.F) {
	f.Add("anon 4096\ninactive_anon 5\nshmem 0\n")
	f.Add("253:1 8:0 rbytes=1 wbytes=2 rios=3\n8:16 rbytes=4 wbytes=5\n")
	f.Add("max\n")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		value, _ := number([]byte(text))
		memory, found := sum([]byte(text), "anon ", "shmem ")
		require.True(t, value >= 0 && memory >= 0 && (found || memory == 0))
		again, _ := sum([]byte("inactive_anon 7\n"+text), "anon ", "shmem ")
		require.Equal(t, memory, again, "the end of another key")
		require.GreaterOrEqual(t, newDisks(folder).traffic([]byte(text)), 0.0)
	})
}

func FuzzCgroupPath(f *testing.F) {
	id := strings.Repeat("a", 64)
	for _, cgroup := range []string{`system.slice/a\x2d\xff.service`, "kubepods-a-b.slice:crio:" + id, "docker/" + id, "lxc.payload/a", "openrc.a"} {
		f.Add(cgroup)
	}
	round := sensing.Round{Root: f.TempDir()}
	f.Fuzz(func(t *testing.T, cgroup string) {
		if cgroup = "/" + cgroup; isService(cgroup) {
			names := namer{round: round, files: new(files)}
			found := names.identify(round.Root, cgroup, func() *process { return &process{name: "app"} })
			require.NoError(t, feed.ValidName("x_"+found.label()+"_2"))
		}
		require.Contains(t, cgroup, proc.ServiceOf("0::"+cgroup))
	})
}

func FuzzContainerState(f *testing.F) {
	id := strings.Repeat("a", 64)
	f.Add(`{"ID":"` + id + `","Name":"/db","State":{"ExitCode":1},"AutoRemove":true,"Config":{"Labels":{"com.amazonaws.ecs.task-definition-family":"a"}}}`)
	f.Add(`{"annotations":{"nerdctl/name":"a"},"mounts":[{"source":"/containers/` + id + `/hostname"}]}`)
	f.Add("conmon\x00-c\x00" + id + "\x00-n\x00wiki\x00-b")
	f.Add("api-5d8f7c9b6d-x2k4p")
	round := sensing.Round{Root: f.TempDir()}
	folder := "/containers/" + id
	require.NoError(f, os.MkdirAll(round.Path(folder), 0o700))
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"config.v2.json", "hostconfig.json", "config.json"} {
			require.NoError(t, os.WriteFile(filepath.Join(round.Path(folder), name), []byte(text), 0o600))
		}
		names := namer{round: round}
		for _, found := range []identity{names.docker(id, folder), names.containerd(id, folder), podman(id, strings.Split(text, "\x00"))} {
			require.NoError(t, feed.ValidName("x_"+found.label()+"_2"))
		}
		var saved dockerState
		decode(round, folder+"/config.v2.json", &saved)
		require.LessOrEqual(t, len(saved.ending()), 1)
		require.True(t, strings.HasPrefix(text, workloadOf(text)))
	})
}

func FuzzUnitEndings(f *testing.F) {
	f.Add("Result=signal\nExecMainCode=2\nExecMainStatus=9\nId=a.service\n\nId=b.service\nResult=success\nActiveState=inactive\n")
	f.Fuzz(func(t *testing.T, shown string) {
		for name, ending := range unitEndings(shown) {
			require.Contains(t, shown, name)
			require.NotContains(t, ending[0], "\n")
		}
	})
}
