package sensors

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachLineOfALogCountsOnceWhateverIsDoneToTheFile(t *testing.T) {
	// Each step is a shell command, and then the lines that the next sample must count.
	type step struct {
		do    string
		lines float64
	}
	quiet := step{"true", 0}
	for name, steps := range map[string][]step{
		"late writer":            {{"mv log log.1; : >log", 0}, quiet, quiet, {"add 20 >>log.1; add 1 >>log", 21}},
		"writer two logs behind": {{"mv log log.1; : >log", 0}, {"mv log.1 log.2; mv log log.1; : >log", 0}, {"add 3 >>log.2", 3}},
		"rotated and compressed": {{"add 2 >>log; mv log log.1; : >log; gzip log.1; sleep .03; add 7 >>log", 9}},
		"deleted and made anew":  {{"rm log; sleep .03; add 7 >log", 7}},
		"sed changes nothing":    {{"add 2 >>log; sed -i s/nothing/x/ log; add 3 >>log", 5}},
		"sed deletes lines":      {{"sed -i 1,150d log", 0}, {"add 3 >>log", 3}},
		"sed changes every line": {{"sed -i s/^/x/ log", 0}, {"add 3 >>log", 3}},
		"copied and emptied":     {{"add 4 >>log; cp log log.1; : >log; add 3 >>log", 7}},
		"copy is compressed":     {{"add 4 >>log; cp log log-20270101; : >log; gzip log-20270101; add 3 >>log", 7}},
		"written back in place":  {{"cp log new; cat new >log; rm new; add 3 >>log", 3}},
		"trimmed, then added to": {{"tail -n 30 log >new; mv new log; add 3 >>log", 3}},
		"trimmed in place":       {{"tail -n 30 log >new; cat new >log; rm new; add 3 >>log", 3}},
		"last lines changed":     {{"sed -i '1,50d; 100,150s/hit/hit!/' log; add 3 >>log", 3}},
	} {
		for kind, add := range map[string]string{"dated": `seq -f "$(date +%s%N) hit %g" $1`, "alike": `yes hit | head -n $1`} {
			if kind == "alike" && (strings.HasPrefix(name, "trimmed") || strings.HasPrefix(name, "last")) {
				continue // Nothing can tell the old lines from the new.
			}
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				run := func(command string) {
					cmd := exec.Command("sh", "-ec", fmt.Sprintf("add() { %s; }; %s", add, command))
					cmd.Dir, cmd.Stderr = dir, os.Stderr
					require.NoError(t, cmd.Run())
				}
				run("add 200 >log")
				f := newFixture(t, Measure{Name: "hits", Log: filepath.Join(dir, "log"), Match: "hit"})
				f.sample()
				for _, s := range append(steps[:len(steps):len(steps)], quiet) {
					run(s.do)
					f.sample().is("hits", s.lines)
				}
			})
		}
	}
}
