package conflict_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/analysis/conflict"
	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/lang/policy"
)

const everySection = "control: actionsequence = ( files directories copy links tidy disable editfiles processes shellcommands packages services records )\n"

// find examines a policy on a Debian host named here, on which only /folder is a folder. more is the file cf.more.
func find(t *testing.T, text string, more ...string) conflict.Report {
	t.Helper()
	if !strings.Contains(text, "actionsequence") {
		text = everySection + text
	}
	path := filepath.Join(t.TempDir(), "cf.main")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Dir(path)+"/cf.more", []byte(strings.Join(more, "")), 0o600))
	src, problems, err := policy.Load(path, policy.LoadOptions{AnyOwner: true})
	require.NoError(t, err)
	require.Empty(t, problems)
	env := policy.Env{
		Now: time.Date(2026, 3, 7, 9, 0, 0, 0, time.UTC), Compile: engine.Compile,
		Classes: []string{"linux", "debian", "here", "here_example_org", "Hr09"},
	}
	problems = engine.Check(src, env)
	require.False(t, policy.HasErrors(problems), "%v", problems)
	return conflict.Find(src, env, func(path string) bool { return strings.HasPrefix(path, "/folder") })
}

func TestWhatFights(t *testing.T) {
	for text, want := range map[string]string{
		"files: /f mode=644 act=fixall\n/f mode=600 act=fixall":                     "gives /f the mode 644; gives /f the mode 600",
		"files: /f mode=644 act=fixall\n/f mode=755 act=fixall":                     "gives /f the mode 644; gives /f the mode 755",
		"files: /d mode=644 r=inf act=fixall\n/d mode=755 r=1 act=fixall":           "gives /d/* the mode 644; gives /d/* the mode 755",
		"files: /d mode=go-w r=inf act=fixall\n/d/a/b mode=666 act=fixall":          "gives /d/a/b the mode go-w; gives /d/a/b the mode 666",
		"files: /home/*/.ssh mode=700 act=fixall\n/home/a/.ssh mode=g+r act=fixall": "gives /home/a/.ssh the mode 700; gives /home/a/.ssh the mode g+r",
		"files: /d owner=a,b act=fixall\ndirectories: /d/ owner=c":                  "gives /d the owner a,b; gives /d the owner c",
		"files: /f group=0 act=fixall\ncopy: /m dest=/f group=adm":                  "gives /f the group 0; gives /f the group adm",
		"copy: /m dest=/d r=inf mode=644\nfiles: /d mode=600 r=inf act=fixplain":    "gives /d/* the mode 644; gives /d/* the mode 600",
		"copy: /m/a.tmp dest=/d/\ntidy: /d pattern=*.tmp":                           "copies /m/a.tmp to /d/a.tmp; deletes /d/a.tmp",
		"copy: /m dest=/d/e r=inf\ntidy: /d pattern=* r=inf age=3":                  "copies /m to /d/e/*; deletes /d/e/* when it is old",
		"copy: /a dest=/f\n/100%s dest=/f":                                          "copies /a to /f; copies /100%s to /f",
		"control: l = ( a:b )\ncopy: /$(l) dest=/f":                                 "copies /a to /f; copies /b to /f",
		"copy: /m dest=/d purge=true\nlinks: /d/l -> /t":                            "purges /d/l; links /d/l to /t",
		"copy: /a dest=/f type=sum\neditfiles: { /f AppendIfNoSuchLine 'x' }":       "copies /a to /f; edits /f",
		"copy: /a dest=/etc/hosts type=sum\nrecords: /etc/hosts assert='::1 me'":    "copies /a to /etc/hosts; edits /etc/hosts",
		"links: /l -> /a\n/l ->! b":                                                 "links /l to /a; links /l to /b",
		"links: /l ->! /a\ncopy: /a dest=/l":                                        "links /l to /a; copies /a to /l",
		"disable: /f\nfiles: /f act=create":                                         "disables /f; creates /f",
		"disable: /e/*\neditfiles: { /e/f AutoCreate }":                             "disables /e/f; creates /e/f",
		"directories: /t/d\ntidy: /t pattern=* rmdirs=sub":                          "makes the folder /t/d; deletes /t/d",
		"packages: p action=install\np action=remove":                               "installs the package p; removes the package p",
		"packages: p action=install version=1\np action=install version=2":          "sets the version of p to 1; sets the version of p to 2",
		"services: s\ns.service action=stop":                                        "starts the unit s; stops the unit s",
		"services: s action=enable\ns action=disable":                               "enables the unit s at boot; disables the unit s at boot",
		"services: s package=p\npackages: p action=remove":                          "installs the package p; removes the package p",
		"processes: 'ntpd' restart '/bin/ntpd'\n'ntpd' signal=kill":                 "starts the process ntpd; ends the process ntpd",

		"editfiles: { /f AppendIfNoSuchLine 'a b' }\n{ /f DeleteLinesStarting 'a' }":        `adds the line "a b" to /f; deletes the line "a b" in /f`,
		"editfiles: { /f HashCommentLinesMatching 'a.*' }\n{ /f PrependIfNoSuchLine 'ab' }": `comments out the line "ab" in /f; adds the line "ab" to /f`,
		"editfiles: { /f AppendIfNoSuchLine 'a'\nDeleteLinesNotContaining 'b' }":            `adds the line "a" to /f; deletes the line "a" in /f`,
		"editfiles: { /f AppendIfNoSuchLine 'a=1' }\n{ /f ReplaceAll 'a=.*' With 'a=2' }":   `adds the line "a=1" to /f; rewrites the line "a=1" in /f`,
		"editfiles: { /f AppendIfNoSuchLine 'a' }\n{ /f EmptyEntireFilePlease }":            `adds the line "a" to /f; deletes the line "a" in /f`,
		"records: /etc/sysctl.conf assert='a.b = 1'\n/etc/sysctl.conf retract=a.b":          `has assert="a.b = 1" for /etc/sysctl.conf; has retract="a.b" for /etc/sysctl.conf`,

		"records: /hosts assert='::1 me'\neditfiles: { /hosts DeleteLinesContaining 'me' }":  `has assert="::1 me" for /hosts; deletes the line "::1 me" in /hosts`,
		"records: /hosts assert='::1 me'\neditfiles: { /hosts AppendIfNoSuchLine '::2 me' }": `changes or retracts the line "::2 me" in /hosts; adds the line "::2 me" to /hosts`,
		"records: /hosts protect='::1 me'\ndisable: /hosts":                                  "keeps records in /hosts; disables /hosts",
		"records: /hosts retract=me\neditfiles: { /hosts AppendIfNoSuchLine '::2 me' }":      `changes or retracts the line "::2 me" in /hosts; adds the line "::2 me" to /hosts`,
	} {
		var found []string
		for _, f := range find(t, text).Fights {
			found = append(found, f.First.Does+"; "+f.Second.Does)
		}
		assert.Equal(t, []string{want}, found, text)
	}
}

func TestOrdinaryRulesDoNotFight(t *testing.T) {
	for _, text := range []string{
		"files: /f mode=644 act=fixall\n/f mode=go-w owner=root act=fixall\n/f mode=0644 owner=0,bin act=fixall",
		"files: /f mode=644 act=fixall\n/f mode=600\n/f2 mode=600 act=fixall",
		"files: /d mode=644 r=inf act=fixall\n/d/x/y mode=u+w act=fixall\ndirectories: /d mode=755\n/d/e mode=755",
		"files: /d mode=755 act=fixall\n/d mode=644 r=inf act=fixall",
		"files: /folder mode=644 act=fixall\n/folder mode=755 act=fixall",
		"files: /d mode=640 r=inf act=fixplain\n/d mode=2770 r=inf act=fixdirs",
		"files: /d mode=644 r=1 act=fixall\n/d/a/b mode=600 act=fixall",
		"files: /d mode=644 r=inf exclude=*.key ignore=private act=fixall\n/d/a.key mode=600 act=fixall\n/d/private/a mode=600 act=fixall",
		"files: /d mode=644 r=inf include=*.html act=fixall\n/d mode=700 r=inf include=*.cgi act=fixall",
		"filters: { big FromSize: '1g' ToSize: 'inf' }\nfiles: /d mode=600 r=inf filter=big act=fixall\n/d/f mode=644 act=fixall",
		"control: m = ( ExecResult(/bin/mode) )\nfiles: /f mode=$(m) act=fixall\n/f mode=600 act=fixall",
		"control: linux:: m = ( 644 )\nsolaris:: m = ( 600 )\nfiles: /f mode=$(m) act=fixall\nsolaris:: /f mode=600 act=fixall",
		"copy: /m dest=/d r=inf\n/n dest=/d r=inf\n/x dest=/d/x\ntidy: /d pattern=*.tmp r=inf",
		"copy: /folder1 dest=/d\n/folder2 dest=/d",
		"copy: /m dest=/d r=inf purge=true exclude=local\n/x dest=/d/local",
		"copy: /a dest=/f\neditfiles: { /f AppendIfNoSuchLine 'x' }",
		"copy: /a dest=/f failover=down\ndown:: /b dest=/f",
		"copy: /a dest=/d/f\ntidy: /d pattern=* size=1g\n/d pattern=*.cfsaved",
		"ignore: keep\ncopy: /a dest=/d/keep\ntidy: /d pattern=*",
		"directories: /t/d\ntidy: /t pattern=* r=inf\n/t pattern=* rmdirs=sub age=7",
		"links: /d/l -> /d/t\n/d/l -> t\ndisable: /d/l type=plain",
		"files: /log act=create\ndisable: /log rotate=4",
		"editfiles: { /f DeleteLinesStarting 'a'\nAppendIfNoSuchLine 'a b' }\n{ /f AppendIfNoSuchLine 'a b' }\n{ /g DeleteLinesStarting 'a' }",
		"editfiles: { /f ReplaceAll '^a .*' With 'a b'\nAppendIfNoSuchLine 'a b'\nAppendIfNoSuchLine '# c' }\n{ /f HashCommentLinesContaining 'c' }",
		"editfiles: { /f\nx:: AppendIfNoSuchLine 'a'\n!x:: DeleteLinesMatching 'a' }",
		"editfiles: { /f BeginGroupIfDefined 'x'\nAppendIfNoSuchLine 'a'\nEndGroup\nBeginGroupIfNotDefined 'x'\nDeleteLinesMatching 'a'\nEndGroup }",
		"editfiles: { /f EmptyEntireFilePlease\nAppend 'a' }\n{ /f AppendIfNoSuchLine 'b' }",
		"packages: p action=install version=2 cmp=ge\np action=remove version=2 cmp=lt\np",
		"services: s action=enable,start\nx:: s action=restart\ns action=reload",
		"services: debian:: a\nredhat:: b\ncopy: /a dest=/f partof=a\n/b dest=/f partof=b",
		"processes: 'ntpd' restart '/bin/ntpd'\n'ntpd' signal=hup\n'ntpd' signal=kill include=stuck",
		"records: /etc/sysctl.conf assert='a.b = 1'\n/etc/sysctl.conf assert='a.b=1' assert='a.c = 2'",
		"records: /hosts assert='::1 me'\neditfiles: { /hosts AppendIfNoSuchLine '::1  me'\nAppendIfNoSuchLine '# ::2 me'\nDeleteLinesContaining 'you' }",
		"control: actionsequence = ( copy )\ncopy: /a dest=/d/f\ntidy: /d pattern=*",
	} {
		assert.Equal(t, conflict.Report{}, find(t, text), text)
	}
}

const definitions = `
classes:
  night = ( Hr00 Hr01 )  day = ( !night )  web = ( alpha here.example.org )  db = ( gamma delta.example.org )  both = ( gamma alpha )
  most = ( web db -gamma )  has = ( FileExists(/x) )  lacks = ( !FileExists(/x) )
  red = ( Strcmp($(colour),red) )  blue = ( Strcmp($(colour),blue) )
  tooSoon = ( after )  after = ( any )
strategies: { coin heads: "1" tails: "1" edge: "0" }
shellcommands: Monday:: "/bin/test" define=up elsedefine=down
  !lock:: "/bin/a" define=first
  any:: "/bin/b" define=lock
`

func TestWhichGuardsHoldTogether(t *testing.T) {
	for guards, witness := range map[string]string{
		"Hr01 Hr02": "", "x !x": "", "Hr01_Q2 Min05_10": "", "Q1 Min20": "", "Monday Tuesday": "", "Day31 April": "", "Yr2030 Yr2031": "",
		"cpu_high_dev2 CPU_low_dev2": "", "cpu_high_anomaly !cpu_high_dev1": "", "cpu_high_ldt cpu_normal": "", "cpu_normal envd_stale": "",
		"cpu_low_anomalous !any_anomalous": "", "cpu_high_limit !any_limit": "", "entropy_www_in_low entropy_www_in_high": "", "envd_fresh envd_stale": "",
		"linux solaris": "", "debian redhat": "", "debian_11 debian_12": "", "ubuntu !debian": "", "centos !linux": "", "x86_64 aarch64": "",
		"web1 web2": "", "ipv4_10_1 ipv4_10_2_3": "", "web db": "", "most gamma": "", "night day": "", "night Hr12": "", "has lacks": "", "red blue": "",
		"heads tails": "", "!heads !tails": "", "up down": "", "up Tuesday": "",

		"any any": "any", "a b": "a.b", "Hr01 Monday": "Hr01.Monday", "Hr01|Hr02 Hr02|Hr03": "Hr02", "Q1 Min05_10": "Q1.Min05_10", "!a !(b|c)": "!a.!b.!c",
		"cpu_high_dev2 cpu_high_dev3": "cpu_high_dev2.cpu_high_dev3", "cpu_high_dev2 www_in_low_dev2": "cpu_high_dev2.www_in_low_dev2",
		"cpu_high_dev2 envd_stale": "cpu_high_dev2.envd_stale", "cpu_high_limit cpu_normal": "cpu_high_limit.cpu_normal",
		"ubuntu debian": "ubuntu.debian", "solaris any": "solaris", "ipv4_10 ipv4_10_2": "ipv4_10.ipv4_10_2", "web both": "web.both",
		"night Hr01": "night.Hr01", "up heads": "up.heads", "first lock": "first.lock",
	} {
		a, b, _ := strings.Cut(guards, " ")
		report := find(t, fmt.Sprintf("control: colour = ( red )\n%sfiles:\n%s:: /f mode=644 act=fixall\n%s:: /f mode=600 act=fixall\n", definitions, a, b))
		assert.Empty(t, report.Warnings, guards)
		if witness == "" {
			assert.Empty(t, report.Fights, guards)
		} else if assert.Len(t, report.Fights, 1, guards) {
			assert.Equal(t, strings.TrimPrefix(witness, "any"), strings.Join(report.Fights[0].Classes, "."), guards)
		}
	}
}

func TestWhichGuardsNeverHold(t *testing.T) {
	for guard, never := range map[string]bool{
		"Hr01.Hr02": true, "x.!x": true, "!any": true, "Day30.February": true, "Yr2008": true, "!Q1.!Q2.!Q3.!Q4": true, "linux.freebsd": true,
		"cpu_high_dev2.cpu_low_dev1": true, "cpu_high_dev3.!cpu_high_dev2": true, "night.Hr12": true, "has.lacks": true, "tooSoon": true,
		"heads.tails": true, "edge": true, "up.down": true, "up.Friday": true,

		"Day29.February": false, "Yr2026": false, "solaris": false, "!linux": false, "!web": false, "unheard_of": false, "first.lock": false,
		"web1.web2": false, "web.db": false, "!up.!down": false, "cpu_unknown.cpu_high_dev2": false, "ipv4_10.ipv4_192": false,
	} {
		report := find(t, "control: colour = ( red )\n"+definitions+"files: "+guard+":: /f mode=644\n")
		if !never {
			assert.Empty(t, report.Warnings, guard)
		} else if assert.Len(t, report.Warnings, 1, guard) {
			assert.Contains(t, report.Warnings[0].Problem, "this rule can never run: "+guard+" cannot hold")
		}
	}
}

func TestStepsImportsAndModules(t *testing.T) {
	for _, test := range []struct{ main, more, never, fight string }{
		{main: "control: actionsequence = ( files.a files.b )\nfiles: a.b:: /f", never: "a.b never holds when actionsequence comes to files"},
		{main: "control: actionsequence = ( files tidy.a )\nfiles: a:: /f", never: "a never holds when actionsequence comes to files"},
		{main: "control: Hr01:: actionsequence = ( files )\nfiles: Hr02:: /f", never: "Hr02 never holds when actionsequence comes to files"},
		{main: "control: actionsequence = ( files.a files )\nfiles: a:: /f m=644 act=fixall\n!a:: /f m=600 act=fixall", fight: "[]"},
		{main: "control: Hr01:: actionsequence = ( copy )\nHr02:: actionsequence = ( tidy )\ncopy: /a dest=/d/f\ntidy: /d pattern=*"},
		{main: "import: solaris:: cf.more", more: "files: linux:: /f", never: "linux never holds when this file is imported"},
		{main: "import: solaris:: cf.more\nlinux:: cf.more", more: "files: linux:: /f"},
		{main: "import: solaris:: cf.more\nlinks: linux:: /l -> /a", more: "links: /l -> /b"},
		{main: "import: solaris:: cf.more\nlinks: /l -> /a", more: "links: /l -> /b", fight: "[solaris]"},
		{main: "control: actionsequence = ( files )\nshellcommands: '/bin/a' define=x\nfiles: x:: /f", never: "given how the policy sets its classes"},
		{main: "control: actionsequence = ( module:m files )\nclasses: x = ( Hr01 )\nfiles: x.Hr02:: /f"},
		{main: "editfiles: Hr01:: { /f\nHr02:: AppendIfNoSuchLine 'a' }", never: "this command can never run: Hr02, within Hr01, cannot hold"},
		{main: "control: actionsequence = ( services )\nservices: s\ncopy: /a dest=/f partof=s"},
		{main: "services: Hr01:: s\ncopy: Hr02:: /a dest=/f partof=s", never: "when the service s has its turn"},
	} {
		report := find(t, test.main, test.more)
		if test.never == "" {
			assert.Empty(t, report.Warnings, test.main)
		} else if assert.Len(t, report.Warnings, 1, test.main) {
			assert.Contains(t, report.Warnings[0].Problem, test.never)
		}
		if test.fight == "" {
			assert.Empty(t, report.Fights, test.main)
		} else if assert.Len(t, report.Fights, 1, test.main) {
			assert.Equal(t, test.fight, fmt.Sprint(report.Fights[0].Classes))
		}
	}
}

func TestOneFightAmongTenThousandRulesIsFoundWithinTheLimitOfWork(t *testing.T) {
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&text, "files: c%d.Hr01:: /srv/%[1]d mode=644 r=inf act=fixall\n/etc/shared mode=600 act=fixall\ncopy: /m/%[1]d dest=/srv/%[1]d/f\n"+
			"tidy: /srv/%[1]d pattern=*.tmp\neditfiles: c%[1]d.Hr01:: { /etc/list AppendIfNoSuchLine '%[1]d' }\n", i)
	}
	report := find(t, text.String()+"editfiles: { /etc/list DeleteLinesMatching '777' }")
	assert.Empty(t, report.Warnings)
	require.Len(t, report.Fights, 1)
	assert.Equal(t, []string{"c777", "Hr01"}, report.Fights[0].Classes)
}

func TestAFileMayHaveARuleForEachOfManyHosts(t *testing.T) {
	var text strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&text, "copy: web%d:: /m/%[1]d dest=/etc/motd\n", i)
	}
	report := find(t, text.String()+"web77.Hr01:: /m/other dest=/etc/motd")
	assert.Empty(t, report.Warnings)
	require.Len(t, report.Fights, 1)
	assert.Equal(t, []string{"web77", "Hr01"}, report.Fights[0].Classes)
}

func TestASearchThatRunsOutOfWorkSaysSo(t *testing.T) {
	var text strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&text, "editfiles: { /f AppendIfNoSuchLine 'a%d'\nDeleteLinesStarting 'b%[1]d' }\n", i)
	}
	report := find(t, text.String())
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0].Problem, "limit of work")
}

func TestTooManyFindingsAreCutShortAndSaidToBe(t *testing.T) {
	var text strings.Builder
	for i := range 150 {
		fmt.Fprintf(&text, "links: /l -> /%d\nHr01.Hr02:: /m -> /%[1]d\n", i)
	}
	report := find(t, text.String())
	assert.Len(t, report.Fights, 100)
	require.Len(t, report.Warnings, 102)
	assert.Contains(t, report.Warnings[100].Problem, "more rules can never run")
	assert.Contains(t, report.Warnings[101].Problem, "limit of 100 fights")
}
