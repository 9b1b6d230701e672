//go:build drill

package drill

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/mail/mailtest"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
)

const (
	// insideVar holds the scratch folder of the test binary that is a host's init.
	insideVar = "HOMEOSTAT_DRILL_HOST"
	// outcomeMark begins the line on which that reports.
	outcomeMark = "outcome: "
	// turnFile is the descriptor that a host locks while it is in trouble. It is closed when the host has ended.
	turnFile = 3
	// patience is in samples, which a busy machine delays along with all else.
	patience = 160
)

var mailFolder = flag.String("mails", "", "save each mail, as text and HTML, in this `folder`")

// scenario is one kind of trouble, and what must be told of it.
type scenario struct {
	// prepare, if set, changes the host before envd starts.
	prepare func(*host)
	// cause starts the trouble, once envd has learned the host.
	cause func(*host)
	// first is a regular expression for the observable that the first mail must name first. With none, no mail may come.
	first string
	// says and omits are regular expressions for the text of that mail.
	says, omits []string
	// then, if set, goes on after the mail, as to see the agent mend the host.
	then func(*host)
}

// outcome is a line of the table.
type outcome struct {
	Scenario, Subject string
	Samples           int64
	// Again is true if it was played a second time.
	Passed, Again bool
}

var table struct {
	sync.Mutex
	rows []outcome
}

func TestMain(m *testing.M) {
	if role, ok := roles()[filepath.Base(os.Args[0])]; ok {
		role()
		return
	}
	status := m.Run()
	printTable()
	os.Exit(status)
}

func printTable() {
	if len(table.rows) == 0 {
		return
	}
	slices.SortFunc(table.rows, func(a, b outcome) int { return strings.Compare(a.Scenario, b.Scenario) })
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\nTROUBLE\tRESULT\tSAMPLES\tFIRST MAIL")
	for _, row := range table.rows {
		result := map[bool]string{true: "ok", false: "FAILED"}[row.Passed]
		if row.Again {
			result += " at the second try"
		}
		fmt.Fprintf(out, "%s\t%s\t%d\t%s\n", row.Scenario, result, row.Samples, row.Subject)
	}
	_ = out.Flush()
}

// run starts the test again as the init of a new host, and there plays the scenario.
func run(t *testing.T, s scenario) {
	if scratch := os.Getenv(insideVar); scratch != "" {
		s.play(boot(t, scratch))
		return
	}
	t.Parallel()
	testenv.NeedRoot(t)
	for _, program := range []string{"nginx", "redis-server", "ip", "mkfs.ext4"} {
		testenv.NeedProgram(t, program)
	}
	result, log, err := playOnNewHost(t)
	// A machine that stalls makes replies and disks slow in earnest, and envd is right to say so.
	stalled := regexp.MustCompile(`^[A-Z]+: (site|shop_p95_\w+|disk_(latency|busy)_\w+) high`).MatchString(result.firstSubject()) ||
		bytes.Contains(log, []byte("sensor memory: no answer in time"))
	again := err != nil && stalled
	if again {
		result, log, err = playOnNewHost(t)
	}
	result.Scenario, result.Passed, result.Again = words(t.Name()), assert.NoError(t, err, "%s", log), again
	saveMails(t, result.Scenario, result.Mails)
	table.Lock()
	defer table.Unlock()
	table.rows = append(table.rows, result.outcome)
}

// played is what a host reports.
type played struct {
	outcome
	Mails []mailtest.Mail
}

func (p played) firstSubject() (subject string) {
	if len(p.Mails) > 0 {
		_, subject, _ = strings.Cut(p.Mails[0].Subject, "] ")
	}
	return subject
}

func playOnNewHost(t *testing.T) (result played, log []byte, _ error) {
	self, err := os.Executable()
	require.NoError(t, err)
	cgroup, err := workload.NewCgroup(fmt.Sprint("homeostat-drill-", os.Getpid(), "-", t.Name()))
	defer func() { assert.NoError(t, cgroup.Remove()) }()
	require.NoError(t, err)
	require.NoError(t, cgroup.Set("memory.limit_in_bytes", "1G"))
	// A host has processors of its own. This one at least goes before the machine's other work.
	require.NoError(t, cgroup.Set("cpu.shares", "16384"))

	init := cgroup.Confined(self, "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	init.Env = append(os.Environ(), insideVar+"="+t.TempDir(), "HOMEOSTAT_TEST_BIN="+testenv.BinDir(t, "envd", "envagent"))
	turn, err := os.Open(self)
	require.NoError(t, err)
	defer turn.Close()
	init.ExtraFiles = []*os.File{turn}
	output, err := init.CombinedOutput()
	log = regexp.MustCompile(`(?m)^`+outcomeMark+`.*\n`).ReplaceAllFunc(output, func(line []byte) []byte {
		assert.NoError(t, json.Unmarshal(line[len(outcomeMark):], &result))
		return nil
	})
	return result, log, err
}

// words turns TestCrashLoop into "crash loop".
func words(test string) string {
	return strings.ToLower(regexp.MustCompile(`(\w)([A-Z][a-z])`).ReplaceAllString(strings.TrimPrefix(test, "Test"), "$1 $2"))
}

func (s scenario) play(h *host) {
	result := outcome{Subject: "none"}
	defer func() { h.report(result) }()
	if s.prepare != nil {
		s.prepare(h)
	}
	h.open()
	h.wait(lesson)
	// Hosts take turns with their trouble, lest one's evidence and graphs slow another's replies.
	if s.first != "" {
		require.NoError(h, syscall.Flock(turnFile, syscall.LOCK_EX))
	}
	require.Empty(h, h.subjects(), "a mail came before any trouble")

	began := h.samples()
	s.cause(h)
	for len(h.mail.Mails()) == 0 && h.samples() < began+patience {
		time.Sleep(interval / 4)
	}
	if result.Samples = h.samples() - began; len(h.mail.Mails()) > 0 {
		result.Subject = h.subjects()[0]
	}
	if s.first == "" {
		require.Empty(h, h.subjects())
		return
	}
	// A headline starts with the observable, or with words that have it in brackets.
	require.Regexp(h, `^[A-Z]+: ([^;,(]* \()?(`+s.first+`)[ )]`, result.Subject)
	text := h.mail.Mails()[0].Parts["text/plain"]
	for _, wanted := range s.says {
		assert.Regexp(h, wanted, text)
	}
	for _, unwanted := range s.omits {
		assert.NotRegexp(h, unwanted, text)
	}
	if s.then != nil {
		s.then(h)
	}
}

// report hands the outcome to the test outside, with what helps to understand a failure.
func (h *host) report(result outcome) {
	if h.Failed() {
		h.Log(h.try("envd", "status"), h.try("cat", "/var/log/envd.log"))
	}
	mails := h.mail.Mails()
	for _, m := range mails {
		for name, part := range m.Parts {
			if !strings.HasPrefix(name, "text/") { // A picture goes into the HTML, which can then be opened as a file.
				m.Parts["text/html"] = strings.ReplaceAll(m.Parts["text/html"], "cid:"+strings.Trim(name, "<>"),
					"data:image/png;base64,"+base64.StdEncoding.EncodeToString([]byte(part)))
				delete(m.Parts, name)
			}
		}
	}
	line, err := json.Marshal(played{result, mails})
	require.NoError(h, err)
	fmt.Printf("\n%s%s\n", outcomeMark, line)
}

func saveMails(t *testing.T, scenario string, mails []mailtest.Mail) {
	if *mailFolder == "" {
		return
	}
	require.NoError(t, os.MkdirAll(*mailFolder, 0o755))
	for i, m := range mails {
		path := filepath.Join(*mailFolder, fmt.Sprint(strings.ReplaceAll(scenario, " ", "-"), "-", i+1))
		require.NoError(t, os.WriteFile(path+".txt", []byte("Subject: "+m.Subject+"\n\n"+m.Parts["text/plain"]), 0o644))
		require.NoError(t, os.WriteFile(path+".html", []byte(m.Parts["text/html"]), 0o644))
	}
}
