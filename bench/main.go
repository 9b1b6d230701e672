// Command bench measures the built programs beside their peers, in one run, and prints tables.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"homeostat/internal/testutil/workload"
)

const isolatedVar = "HOMEOSTAT_BENCH_ISOLATED"

// bench is what every comparison is given.
type bench struct {
	bin, scratch                                    string
	processes, connections, services, rounds, hosts int
}

// table is a comparison's result. Its first row is the heading.
type table struct {
	title string
	rows  [][]string
}

// comparison is one table's worth of measuring. Each has a file of its own.
type comparison struct {
	name string
	run  func(bench) (table, error)
}

func comparisons() []comparison {
	return []comparison{
		{"sampling", sampling}, {"memory", memory}, {"gate", gate}, {"converged", converged}, {"packet-file", packetFile}, {"packets-live", packetsLive},
		{"fleet", fleet},
	}
}

func main() {
	var b bench
	flag.StringVar(&b.bin, "bin", "bin", "`folder` that holds envd and envagent")
	flag.IntVar(&b.processes, "processes", 2000, "sleeping processes on the host")
	flag.IntVar(&b.connections, "connections", 10000, "loopback connections on the host")
	flag.IntVar(&b.services, "services", 200, "services among which the processes are dealt out")
	flag.IntVar(&b.rounds, "rounds", 20, "samples that each monitor takes")
	flag.IntVar(&b.hosts, "hosts", 2000, "simulated hosts of the hub")
	only := flag.String("only", "", "run just the comparison of this `name`")
	flag.Parse()
	var err error
	if os.Getenv(isolatedVar) == "" {
		err = runIsolated()
	} else {
		err = b.run(*only)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// runIsolated starts this program again where peers can reach no network and see only its load.
func runIsolated() error {
	if os.Geteuid() != 0 {
		return errors.New("run this as root: it needs namespaces of its own")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	own, err := workload.NewCgroup(fmt.Sprint("homeostat-bench-", os.Getpid()))
	if err != nil {
		return errors.Join(err, own.Remove())
	}
	again := own.Confined(self, os.Args[1:]...)
	again.Env = append(os.Environ(), isolatedVar+"=1")
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	return errors.Join(again.Run(), own.Remove())
}

func (b bench) run(only string) (err error) {
	if b.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	if err := workload.MountCgroups(); err != nil {
		return err
	}
	if b.bin, err = filepath.Abs(b.bin); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "homeostat-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	var others []string
	for _, c := range comparisons() {
		if only != "" && only != c.name {
			others = append(others, c.name)
			continue
		}
		result, err := c.run(b)
		if err == nil {
			err = result.print()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if len(others) == len(comparisons()) {
		return fmt.Errorf("no comparison is named %q; choose from %s", only, strings.Join(others, ", "))
	}
	return nil
}

// folder makes a new scratch folder.
func (b bench) folder(name string) (string, error) { return os.MkdirTemp(b.scratch, name) }

func (t table) print() error {
	fmt.Printf("\n%s\n\n", t.title)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	return out.Flush()
}
