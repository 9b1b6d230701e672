package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent"
	"homeostat/internal/testutil/testenv"
)

func (s site) verifyArgs(flags ...string) []string {
	return append([]string{s.binary, "verify", "--seed=1", "--orders=2", "--max-runs=3", "--state-dir", s.top + "/state", "-f", s.top + "/policy.cf"}, flags...)
}

// call returns a program's exit status and output, with ROOT for the tree. It fails the test if anything on the site changed.
func (s site) call(args ...string) (int, string) {
	s.t.Helper()
	before := snapshot(s.t, s.top)
	cmd := exec.CommandContext(s.t.Context(), args[0], args[1:]...)
	output, _ := cmd.CombinedOutput()
	require.Equal(s.t, before, snapshot(s.t, s.top), "the host changed")
	return cmd.ProcessState.ExitCode(), strings.NewReplacer(s.root, "ROOT", s.top+"/", "").Replace(string(output))
}

func (s site) verify(flags ...string) (report agent.VerifyReport) {
	s.t.Helper()
	code, output := s.call(s.verifyArgs(append(flags, "--json")...)...)
	require.NoError(s.t, json.Unmarshal([]byte(output), &report), output)
	require.Equal(s.t, map[bool]int{true: 0, false: 1}[report.Converges], code, output)
	return report
}

// findings is a report in one line, with rules by their line numbers.
func findings(r agent.VerifyReport) string {
	text := fmt.Sprintf("runs=%d", r.Runs)
	if !r.FixedPoint {
		text = "no-fixed-point"
	}
	for i, fault := range slices.Concat(r.Unsettled, r.OrderFaults) {
		lines := []int{}
		for _, culprit := range fault.Rules {
			lines = append(lines, culprit.Line)
		}
		slices.Sort(lines)
		text += fmt.Sprintf(" %s%v", map[bool]string{true: "restless", false: "order"}[i < len(r.Unsettled)], lines)
	}
	for _, rule := range r.Rules {
		for _, remark := range [][2]string{{"again", rule.Again}, {"fails", rule.Failure}, {"unverified", rule.Unverified}, {"untried", rule.Untried}} {
			if remark[1] != "" {
				text += fmt.Sprintf(" %s:%d", remark[0], rule.Line)
			}
		}
	}
	return text
}

func TestVerifyFindings(t *testing.T) {
	testenv.NeedRoot(t)
	binary := testenv.Binary(t, "envagent")
	for _, c := range []struct{ name, sequence, rules, flags, want string }{
		{"nothing to do", "files", `files: ROOT/a mode=644 action=fixall`, "", "runs=0"},
		{"locks and DryRun are ignored", "copy editfiles ) DryRun = ( on ) IfElapsed = ( 60", `copy: ROOT/a dest=ROOT/c type=checksum
			editfiles: { ROOT/a AppendIfNoSuchLine "more" }`, "", "runs=2"},
		{"two modes among bystanders", "files directories", `directories: ROOT/new
			files: ROOT/a mode=600 action=fixall
			ROOT/b mode=600 action=fixall
			ROOT/a mode=640 action=fixall`, "", "no-fixed-point restless[3 5] order[3 5]"},
		{"two fights", "copy files tidy", `copy: ROOT/a dest=ROOT/copied
			files: ROOT/b mode=600 action=fixall
			ROOT/b mode=644 action=fixall
			tidy: ROOT pattern=copied age=0`, "--orders=0", "no-fixed-point restless[3 4] restless[2 5]"},
		{"a rule that only enables a fight is part of it", "files", `files: ROOT/b mode=644 action=fixall elsedefine=fine
			ROOT/a mode=600 action=fixall
			fine:: ROOT/a mode=640 action=fixall`, "--orders=0", "no-fixed-point restless[2 3 4]"},
		{"an anomaly that is not set", "files", `files: ROOT/a mode=600 action=fixall
			cpu_high_anomalous:: ROOT/a mode=640 action=fixall`, "", "runs=1 untried:3"},
		{"an anomaly that is", "files", `files: ROOT/a mode=600 action=fixall
			cpu_high_anomalous:: ROOT/a mode=640 action=fixall`, "--orders=0 -D cpu_high_anomalous", "no-fixed-point restless[2 3]"},
		{"order decides the result", "editfiles files disable", `editfiles: { ROOT/a AppendIfNoSuchLine "more" }
			files: ROOT/b mode=600 action=fixall
			disable: ROOT/a repository=beside`, "", "runs=1 order[2 4]"},
		{"a guard is read before its class is set", "directories files", `directories: !fine:: ROOT/new
			files: ROOT/a mode=644 action=fixall elsedefine=fine`, "", "runs=1 order[2 3]"},
		{"after= settles the order", "editfiles disable", `editfiles: { ROOT/a AppendIfNoSuchLine "more" Id "edit" }
			disable: ROOT/a repository=beside after=edit`, "", "runs=1"},
		{"backups are no result", "editfiles", `editfiles: { ROOT/a DeleteLinesMatching "one" Repository "beside" }
			{ ROOT/./a DeleteLinesMatching "two" Repository "beside" }`, "", "runs=1"},
		{"not idempotent", "files", `files: ROOT/a action=touch`, "", "no-fixed-point restless[2] again:2"},
		{"a failure", "copy", `copy: ROOT/missing dest=ROOT/c`, "", "runs=0 fails:2"},
		{"what is not run", "shellcommands processes services directories", `shellcommands: "/bin/sh -c 'echo >>ROOT/a'" define=ran
			processes: "no-such-process-5d1e" restart "/bin/false"
			services: no-such-unit-5d1e
			directories: ran:: ROOT/new`, "", "runs=0 unverified:2 unverified:3 unverified:4 untried:5"},
		{"commands are judged by their effects", "shellcommands", `shellcommands: "/bin/sh -c 'echo same >ROOT/a'"
			"/bin/sh -c 'echo more >>ROOT/b'"`, "--run-commands", "no-fixed-point restless[3] again:3"},
		{"a replaced folder is compared in full", "shellcommands", `shellcommands: "/bin/sh -c 'rm -r ROOT/d; mkdir ROOT/d'" umask=022
			"/bin/sh -c 'echo old >ROOT/d/f'" umask=022`, "--run-commands", "runs=0 order[2 3]"},
		{"chance is not order", "shellcommands directories", `shellcommands: "/bin/sh -c 'test -f ROOT/key || head -c16 /dev/urandom >ROOT/key'"
			directories: ROOT/new`, "--run-commands", "runs=1"},
		{"a persistent class delays the end", "directories", `directories: later:: ROOT/new
			alerts: !later:: SetState(later,10,Preserve)`, "", "runs=2"},
		{"logging succeeds", "directories", `directories: ROOT/new syslog=true`, "", "runs=1"},
		{"a service's files are tried", "services", `services: no-such-unit-5d1e
			copy: ROOT/a dest=ROOT/c partof=no-such-unit-5d1e`, "", "runs=1 unverified:2"},
		{"a validator is a command", "copy", `copy: ROOT/a dest=ROOT/c validate="/bin/false"`, "", "runs=1 unverified:2"},
		{"a validator refuses", "copy", `copy: ROOT/a dest=ROOT/c validate="/bin/false"`, "--run-commands", "runs=0 fails:2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, binary)
			for name, content := range map[string]string{"a": "one\ntwo\n", "b": "b\n", "d/f": "old\n"} {
				writeFile(t, s.root+"/"+name, content)
			}
			s.setPolicy("control: actionsequence = ( " + c.sequence + " )\n" + c.rules + "\n")
			report := s.verify(strings.Fields(c.flags)...)
			assert.Equal(t, c.want, findings(report))
			assert.Equal(t, !strings.Contains(c.want, "fails") && !strings.Contains(c.want, "restless"), report.Converges)
			assert.Empty(t, slices.DeleteFunc(report.Warnings, func(w string) bool { return strings.Contains(w, "the view") }))
		})
	}
}

func TestVerifyText(t *testing.T) {
	testenv.NeedRoot(t)
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/a", "")
	writeFile(t, s.top+"/cf.loosen", "control: MethodName = ( Loosen ) actionsequence = ( files )\nfiles: "+s.root+"/a mode=666 action=fixall\n")
	s.setPolicy(`control: actionsequence = ( files methods shellcommands )
		files: ROOT/a mode=600 action=fixall
		methods: Loosen(void) action=cf.loosen
		shellcommands: "/bin/true"`)
	code, output := s.call(s.verifyArgs("--orders=0")...)
	assert.Equal(t, 1, code)
	assert.Contains(t, output, `Does not converge: no fixed point after 4 runs.
  never at rest: ROOT/a, because of 2 rules:
    policy.cf:2: files ROOT/a: mode 0666 to 0600
    policy.cf:3: methods Loosen: ROOT/a: mode 0600 to 0666
`)
	assert.Contains(t, output, "Unverified:\n  policy.cf:4: shellcommands /bin/true: its command was not run\n")
	assert.Contains(t, output, "evidence by trial")
}

func TestVerifyTellsTooFewRunsFromADependenceOnOrder(t *testing.T) {
	testenv.NeedRoot(t)
	s := newSite(t, testenv.Binary(t, "envagent"))
	const chain = `editfiles: { ROOT/a AutoCreate AppendIfNoSuchLine "one" }
		copy: ROOT/a dest=ROOT/b type=checksum
		links: ROOT/c -> ROOT/b`
	for _, c := range [][3]string{
		{"editfiles copy links", "--max-runs=2", "not compared, since the runs ran out"},
		{"editfiles copy links", "--max-runs=3", "Order: the same result"},
		{"links copy editfiles", "--max-runs=1", "the runs ran out while it was still making new changes"},
	} {
		s.setPolicy("control: actionsequence = ( " + c[0] + " )\n" + chain + "\n")
		_, output := s.call(s.verifyArgs(c[1])...)
		assert.Contains(t, output, c[2])
		assert.NotRegexp(t, "depends on it|another order|never at rest", output)
	}
}

func TestVerifyRefusesBadInput(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	refuses := func(want string, args ...string) {
		code, output := s.call(args...)
		assert.Equal(t, 2, code, output)
		assert.Contains(t, output, want)
	}
	refuses("policy.cf", s.verifyArgs()...)
	s.setPolicy("control: actionsequence = ( files )\nfiles: ROOT/a mode=999\n")
	refuses("policy.cf:2:", s.verifyArgs()...)
	refuses(`"errors"`, s.verifyArgs("--json")...)
	refuses("--max-runs from 1", s.verifyArgs("--max-runs=0")...)
	refuses("only for envagent itself", s.binary, agent.VerifyInsideCommand, "guest")
	refuses("only for envagent itself", s.binary, agent.VerifyInsideCommand, "keeper")

	s.setPolicy("control: actionsequence = ( directories )\ndirectories: ROOT/new\n")
	if os.Geteuid() != 0 {
		refuses("only root", s.verifyArgs()...)
		return
	}
	setpriv := testenv.NeedProgram(t, "setpriv")
	refuses("cannot isolate", append([]string{setpriv, "--bounding-set=-sys_admin"}, s.verifyArgs()...)...)
}

func TestVerifySaysWhatItCannotKnowOfACountermeasure(t *testing.T) {
	testenv.NeedRoot(t)
	s := newSite(t, testenv.Binary(t, "envagent"))
	s.setPolicy(`control: actionsequence = ( directories shellcommands )
		directories: ROOT/a undo="/bin/rmdir ROOT/a" undoafter=1m
		shellcommands: "/bin/echo $(culprit_unit_cpu)"`)
	_, output := s.call(s.verifyArgs("--orders=0", "--run-commands")...)
	assert.Contains(t, output, "directories ROOT/a: its undo= was not tried\n")
	assert.Contains(t, output, "it acts on a culprit, and the view has none\n")
}
