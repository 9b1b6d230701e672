package mapping

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/datasets"
)

func newMapper() *Mapper {
	return &Mapper{
		Known: strings.Fields(`cpu iowait loadavg mem_used mem_total mem_free mem_cached swap_used mem_swap mem_freeswap pressure_cpu
			io_reads io_writes io_readdata io_writtendata net_in net_out diskfree inodesfree diskfree_var`),
		Mounts: map[string]string{"/var": "var"},
		IsOff:  func(name string) bool { return name == "zombies" },
	}
}

// mapText returns the first value of each observable, and why each series was left.
func mapText(t *testing.T, m *Mapper, text string) (values map[string]float64, reasons map[string]string) {
	file, err := datasets.Read(strings.NewReader(text), datasets.ReadOptions{})
	require.NoError(t, err)
	mapped, left, err := m.Map(file)
	require.NoError(t, err)
	values, reasons = map[string]float64{}, map[string]string{}
	for _, s := range mapped {
		values[s.Name] = s.Values[0]
	}
	for _, l := range left {
		reasons[l.Series] = l.Reason
	}
	return values, reasons
}

// sadf puts sadf's leading columns before each line. A line that starts with # is a header.
func sadf(lines ...string) (text string) {
	for _, line := range lines {
		if columns, header := strings.CutPrefix(line, "#"); header {
			text += "# hostname;interval;timestamp;" + columns + "\n"
		} else {
			text += "web;600;2026-03-02 10:00:00 UTC;" + line + "\n"
		}
	}
	return text
}

func TestSysstatColumnsBecomeObservablesInTheirUnits(t *testing.T) {
	values, reasons := mapText(t, newMapper(), sadf(
		"#CPU;%user;%iowait;%idle", "-1;25.00;5.00;70.00", "0;50.00;10.00;40.00",
		"#runq-sz;plist-sz;ldavg-1;ldavg-5", "1;300;1.50;9.00",
		"#tps;rtps;wtps;bread/s;bwrtn/s", "7.00;3.00;4.00;10.00;20.00",
		"#kbswpfree;kbswpused", "300;100",
		"#%scpu-10;%scpu", "9.00;2.00",
		"#IFACE;rxkB/s;txkB/s", "lo;900.00;900.00", "eth0;1.00;2.00", "enp3s0;2.00;2.00", "bond0;3.00;4.00", "eth0.5;1.00;1.00",
		"#MOUNTPOINT;MBfsfree;MBfsused;%fsused;%ufsused;Ifree;Iused", "/;400;600;60.00;80.00;90;10", "/var;500;500;50.00;50.00;1;1", "/mnt;1;1;50.00;50.00;1;1"))
	require.Equal(t, map[string]float64{
		"cpu": 25, "iowait": 5, "loadavg": 1.5, "io_reads": 3, "io_writes": 4, "io_readdata": 5120, "io_writtendata": 10240,
		"swap_used": 25, "mem_swap": 409600, "mem_freeswap": 307200, "pressure_cpu": 2, "net_in": 3072, "net_out": 4096,
		"diskfree": 25, "inodesfree": 90, "diskfree_var": 50,
	}, values)
	require.Contains(t, reasons["plist-sz"], "counts threads")
	require.Equal(t, "not a physical interface", reasons["IFACE[bond0]/rxkB/s"])
	require.Equal(t, "this host has no such observable", reasons["MOUNTPOINT[/var]/Ifree"])
	require.NotContains(t, reasons, "ldavg-1")
}

func TestMemoryUseIsTheSameWhateverSysstatCountedAsUsed(t *testing.T) {
	for _, used := range []string{"900;90.00", "350;35.00", "400;40.00"} {
		values, _ := mapText(t, newMapper(), sadf("#kbmemfree;kbavail;kbmemused;%memused;kbbuffers;kbcached;kbslab", "100;600;"+used+";50;450;50"))
		require.Equal(t, map[string]float64{"mem_used": 40, "mem_total": 1024000, "mem_free": 102400, "mem_cached": 460800}, values)
	}
}

func TestOtherFilesGoByNameOrByRule(t *testing.T) {
	m := newMapper()
	require.NoError(t, m.AddRule("node_load1=loadavg"))
	require.NoError(t, m.AddRule("RX*=net_in*0.125"))
	values, reasons := mapText(t, m, "time,CPU,node_load1{job=a},rx bits,loadavg,zombies,idle\n2026-03-02T10:00:00Z,1,2,80,4,5,6\n")
	require.Equal(t, map[string]float64{"cpu": 1, "loadavg": 2, "net_in": 10}, values)
	require.Equal(t, map[string]string{
		"loadavg": "loadavg is taken from node_load1{job=a}",
		"zombies": "switched off in the settings",
		"idle":    "no observable has this name; --map takes it",
	}, reasons)
}

func TestMistakenRulesAreRefused(t *testing.T) {
	for rule, want := range map[string]string{
		"load": "write SERIES=OBSERVABLE", "x=loadvg": "did you mean loadavg", "x=cpu*0": "factor", "x=cpu*NaN": "factor",
		"x=a b": "must start with", "x=zombies": "switched off",
	} {
		require.ErrorContains(t, newMapper().AddRule(rule), want)
	}
	m := newMapper()
	require.NoError(t, m.AddRule("load*=loadavg"))
	require.ErrorContains(t, m.CheckRulesUsed([]string{"lode"}), `the nearest is "lode"`)
	_, _, err := m.Map(datasets.File{Series: []datasets.Series{{Name: "load1"}, {Name: "load5"}}})
	require.ErrorContains(t, err, `both "load1" and "load5"`)
}

func TestAFormulaNeedsAllItsColumnsAtOneTime(t *testing.T) {
	a := datasets.Series{Times: []int64{1, 3, 4, 6, 9}, Values: []float64{1, 8, 5, 6, 1}}
	b := datasets.Series{Times: []int64{2, 3, 4, 5, 6}, Values: []float64{1, 2, 0, 1, 3}}
	require.Equal(t, datasets.Series{Times: []int64{3, 6}, Values: []float64{4, 2}}, derive(func(v []float64) float64 { return v[0] / v[1] }, a, b))
}

func TestMemoryUseNamesTheOptionThatItNeeds(t *testing.T) {
	values, reasons := mapText(t, newMapper(), sadf("#kbmemfree;kbavail;kbmemused;%memused;kbbuffers;kbcached", "100;600;350;35.00;50;450"))
	require.NotContains(t, values, "mem_used")
	require.Contains(t, reasons["kbavail"], "-r ALL")
}
