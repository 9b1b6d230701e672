package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"homeostat/datasets/internal/gather"
)

var sadfHeader = regexp.MustCompile(`(?i)^"?#? ?hostname"? ?([;,\t|]) ?"?interval"? ?[;,\t|] ?"?timestamp`)

// sadfSeparator is a semicolon unless a spreadsheet has saved the file, and zero if it is not from sadf.
func sadfSeparator(lines *Lines) byte {
	for _, line := range lines.head {
		if m := sadfHeader.FindStringSubmatch(strings.TrimSpace(line)); m != nil {
			return m[1][0]
		}
	}
	return 0
}

// IsSadf reports whether the text is what sadf -d prints.
func IsSadf(lines *Lines) bool { return sadfSeparator(lines) != 0 }

// sadfReader follows sadf's blocks, each with a header of its own.
type sadfReader struct {
	out  *gather.Collector
	host string
	// instance is the block's column that names a processor or a device, if it has one.
	instance string
	columns  []string
	tapes    map[string][]*gather.Tape
	restarts map[string]bool
}

// Every row starts with the host, the interval and the time.
const sadfLead = 3

var sadfInstances = []string{"CPU", "DEV", "IFACE", "FILESYSTEM", "MOUNTPOINT", "INTR", "TTY", "FCHOST", "FAN", "TEMP", "IN", "BAT"}

// ReadSadf reads sadf -d. A series is named as its column, as in ldavg-1, or CPU[all]/%user where rows are of several devices.
func ReadSadf(lines *Lines, out *gather.Collector) error {
	out.AssumePoint()
	out.Times.Dated = true
	r := &sadfReader{out: out, restarts: map[string]bool{}}
	err := lines.rows(sadfSeparator(lines), r.row)
	if len(r.restarts) > 0 {
		out.Notef("passed over %s", gather.Count(len(r.restarts), "restart"))
	}
	return err
}

func (r *sadfReader) row(line int, cells []string) error {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells) == 1 && strings.Count(cells[0], ";") >= sadfLead { // A spreadsheet took the line for one cell.
		cells, _ = split(nil, cells[0], ';')
	}
	if len(cells) <= sadfLead {
		return nil
	}
	if strings.EqualFold(cells[1], "interval") {
		return r.header(cells[sadfLead:])
	}
	if strings.HasPrefix(cells[sadfLead], "LINUX-RESTART") {
		r.restarts[cells[2]] = true
	}
	// Restarts and comments have an interval of -1, and an interval of 0 has no rates.
	if interval, err := strconv.ParseFloat(cells[1], 64); err != nil && cells[2] == "" || err == nil && interval <= 0 {
		return nil
	}
	if r.host == "" {
		r.host = cells[0]
	}
	switch {
	case r.tapes == nil:
		return errors.New("a row comes before its header; keep the lines that start with # hostname")
	case !strings.EqualFold(cells[0], r.host):
		return fmt.Errorf("host %.60q follows %.60q; give each host a file of its own, or the same name if it was renamed", cells[0], r.host)
	case len(r.columns) == 0:
		return nil
	}
	return r.samples(line, cells[2], cells[sadfLead:])
}

func (r *sadfReader) header(columns []string) error {
	if slices.ContainsFunc(columns, func(name string) bool { return strings.Contains(name, "[...]") }) {
		return errors.New("sadf -h puts all devices on one line; run sadf -d without -h")
	}
	r.instance, r.columns, r.tapes = "", slices.Clone(columns), map[string][]*gather.Tape{}
	switch {
	case slices.Contains(columns, "idvendor"): // A list of USB devices measures nothing.
		r.columns = nil
	case slices.Contains(sadfInstances, columns[0]):
		r.instance, r.columns = columns[0], r.columns[1:]
	case columns[0] == "call/s" && slices.Contains(columns, "retrans/s"): // TCP has a retrans/s too.
		r.columns[slices.Index(columns, "retrans/s")] = "NFS/retrans/s"
	}
	return nil
}

func (r *sadfReader) samples(line int, at string, cells []string) error {
	m, ok := r.out.Time(line, at)
	if !ok {
		return gather.BadTime(at)
	}
	device := ""
	if r.instance != "" {
		device, cells = cells[0], cells[1:]
	}
	if len(cells) > len(r.columns) && r.columns[0] != "CPU*" {
		return fmt.Errorf("%d values under a header of %d; run sadf -d again", len(cells), len(r.columns))
	}
	if len(cells) < len(r.columns) {
		r.out.Notef("took the last cells of the short row on line %d to be empty", line)
	}
	for len(r.tapes[device]) < len(cells) {
		tape, err := r.tape(device, len(r.tapes[device]))
		if err != nil {
			return err
		}
		r.tapes[device] = append(r.tapes[device], tape)
	}
	for i, content := range cells {
		if tape := r.tapes[device][i]; tape != nil {
			if err := r.out.Add(tape, m, line, content); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *sadfReader) tape(device string, column int) (*gather.Tape, error) {
	name := cellAt(r.columns, column)
	switch perCPU := r.columns[0] == "CPU*"; {
	case perCPU && column == 0:
		name = "all"
	case perCPU:
		name = "CPU" + strconv.Itoa(column-1)
	case name == "DEVICE" || name == "status":
		return nil, nil
	}
	if r.instance == "CPU" && device == "-1" {
		device = "all"
	}
	if r.instance != "" {
		name = r.instance + "[" + device + "]/" + name
	}
	return r.out.Tape(name)
}
