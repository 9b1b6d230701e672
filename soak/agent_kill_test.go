//go:build soak && linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/soaktest"
)

// busyPolicy has work to do whenever source changes. The service's process is imitated by the file running.
const busyPolicy = `control:
  actionsequence = ( copy files services )
  IfElapsed = ( 0 )
  site = ( /run/site/web )
copy:
  $(site)/source dest=$(site)/out/a type=checksum backup=false
  $(site)/source dest=$(site)/out/b type=checksum backup=false
  $(site)/source dest=$(site)/out/app type=checksum backup=false partof=app
files:
  $(site)/watched checksum=sha256 recurse=inf
services:
  app restart="/bin/cp $(site)/out/app $(site)/running" check="/bin/true" wait=1 settle=0
alerts:
  linux:: SetState(remembered,60,Reset)
`

// newBusySite has two revisions, whose files a and b hold their tag.
func newBusySite(t *testing.T) (s *site, stop func()) {
	s = newSite(t)
	for _, tag := range []string{"v1", "v2"} {
		s.commit(tag, map[string]string{"cfagent.conf": busyPolicy, "a": tag, "b": tag})
	}
	s.write(web+"/watched/file", "")
	stop = s.join()
	s.converge("start")
	return s, stop
}

func (s *site) converge(content string) {
	s.write(web+"/source", content)
	s.must(web, "run")
	for _, name := range []string{"out/a", "out/b", "out/app", "running"} {
		require.Equal(s.t, content, contentOf(web+"/"+name), name)
	}
}

// requireSound is for after each kill.
func (s *site) requireSound() {
	require.NotContains(s.t, s.said.String(), "damaged")
	require.Contains(s.t, []string{"v1v1", "v2v2"}, contentOf(web+"/inputs/a")+contentOf(web+"/inputs/b"), "the policy is of one revision")
	s.said.Reset()
}

// requireTidy is for the end. It returns the host's records.
func (s *site) requireTidy() []record {
	records := s.records(web)
	for i, r := range records {
		require.Equal(s.t, i+1, r.Sequence)
	}
	numbers := func(all []record) (list []string) {
		for _, r := range all {
			list = append(list, fmt.Sprint(r.Sequence, r.Ending))
		}
		return list
	}
	require.Equal(s.t, numbers(records), numbers(s.records(hub)), "the hub has each record once")
	files, _ := soaktest.Files(siteRoot)
	hidden := slices.DeleteFunc(files, func(path string) bool {
		return strings.Contains(path, "/.git/") || !strings.Contains(strings.TrimSuffix(path, "/.revision"), "/.") && !strings.Contains(path, "begun-")
	})
	require.Empty(s.t, hidden, "drafts are left behind")
	return records
}

// pace draws moments within a job whose length it learns, so that kills find it on any machine.
type pace struct {
	random *rand.Rand
	length time.Duration
}

func (p *pace) wait() { time.Sleep(time.Duration(p.random.Int64N(int64(p.length)))) }

// note aims for nine hits in ten.
func (p *pace) note(hit bool) {
	if hit {
		p.length = p.length * 101 / 100
	} else {
		p.length = p.length * 91 / 100
	}
}

// kill reports whether the command had not ended by itself.
func (p *pace) kill(t *testing.T, cmd *exec.Cmd) bool {
	require.NoError(t, cmd.Start())
	p.wait()
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	require.LessOrEqual(t, cmd.ProcessState.ExitCode(), 0, "%v\n%s", cmd.Args, cmd.Stderr)
	hit := !cmd.ProcessState.Exited()
	p.note(hit)
	return hit
}

func TestSoakAgentKills(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	s, stop := newBusySite(t)
	defer stop()
	p := pace{soaktest.Random(), 200 * time.Millisecond}
	changed, withChanges := map[string][]string{}, 0
	for round, kills := 0, 0; kills < *soaktest.Kills; round++ {
		if round%4 == 0 {
			s.must(hub, "fleet", "switch", fmt.Sprint("v", 1+round/4%2))
		}
		class, before := fmt.Sprint("round", round), map[string]string{}
		for _, name := range strings.Fields("a b app") {
			before[web+"/out/"+name] = contentOf(web + "/out/" + name)
		}
		content := strings.Repeat(class+"\n", 3)
		s.write(web+"/source", content)
		run := s.command(web, "run", "-D", class)
		run.Stdout, run.Stderr = &s.said, &s.said
		hit := p.kill(t, run)
		for path, old := range before {
			if now := contentOf(path); now != old {
				require.Equal(t, content, now, "a file is the old or the new")
				changed[class] = append(changed[class], path)
			}
		}
		if hit {
			kills, withChanges = kills+1, withChanges+min(1, len(changed[class]))
		}
		if p.random.IntN(3) == 0 { // Otherwise the next kill may find it clearing up after this one.
			s.converge(content)
		}
		s.requireSound()
	}
	require.NoError(t, os.Remove(web+"/inputs/a"))
	s.converge("end")
	killed := 0
	for _, r := range s.requireTidy() {
		if r.Ending == "killed" {
			killed++
		}
		for _, repair := range r.Repairs {
			for _, class := range r.Defined {
				changed[class] = slices.DeleteFunc(changed[class], func(path string) bool { return path == repair.Object })
			}
		}
	}
	for class, paths := range changed {
		require.Empty(t, paths, "the history lacks changes of %s", class)
	}
	require.Positive(t, killed, "the kills missed their aim")
	soaktest.NewTable(t, "Kills", "After a file was replaced", "Runs recorded as killed").Row(*soaktest.Kills, withChanges, killed)
}
