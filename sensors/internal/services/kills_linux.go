package services

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"homeostat/sensors/internal/kmsg"
	"homeostat/sensors/internal/sensing"
)

var (
	// killSummary comes before a kill since Linux 5.0. It is left out beyond ten in five seconds, and for the
	// rest of a cgroup that dies as a group. It has the victim's cgroup only where there is a memory controller.
	killSummary = regexp.MustCompile(`^oom-kill:constraint=(\w+),.*?(?:,task_memcg=(.*?))?,task=(.*),pid= *(\d+),uid=`)
	// killNotice is logged for every victim.
	killNotice = regexp.MustCompile(`^(?:([^:]*[Oo]ut of memory[^:]*): )?Killed process (\d+) \((.*)\)(?:, UID \d+,)? total-vm:`)
)

// What the kernel ran short of, as the end of a sentence.
const (
	hostShort   = ", as the host ran out of memory"
	cgroupShort = " at a cgroup's memory limit"
	eitherShort = " for want of memory"
)

// kill is one process that the kernel ended for want of memory.
type kill struct {
	// cgroup, if known, is from the true root, which a cgroup namespace hides.
	cgroup, name, pid, why string
	// owner, if set, had that process at the sample before.
	owner *service
}

func (k kill) String() string { return "the kernel killed " + k.name + " (PID " + k.pid + ")" + k.why }

func parseKill(message []byte) (kill, bool) {
	if !bytes.HasPrefix(message, []byte("oom-kill:")) && !bytes.Contains(message, []byte("Killed process ")) {
		return kill{}, false
	}
	if match := killSummary.FindStringSubmatch(string(message)); match != nil {
		k := kill{cgroup: unescape(match[2]), name: unescape(match[3]), pid: match[4], why: hostShort}
		if match[1] == "CONSTRAINT_MEMCG" {
			k.why = cgroupShort
		}
		return k, true
	}
	match := killNotice.FindStringSubmatch(string(message))
	if match == nil {
		return kill{}, false
	}
	k := kill{name: unescape(match[3]), pid: match[2], why: eitherShort}
	if strings.HasPrefix(match[1], "Memory cgroup") {
		k.why = cgroupShort
	} else if match[1] != "" {
		k.why = hostShort
	}
	return k, true
}

// killLog follows the kernel's log. It alone names the victim, and outlasts the cgroup and its counter.
type killLog struct {
	kmsg.Log
	// latest are the PIDs of the last few victims, since each may be logged more than once.
	latest []string
}

// read returns the kills since the last call. Another sensor says if the log cannot be read.
func (l *killLog) read(round sensing.Round, services map[key]*service) (kills []kill) {
	const remembered = 64
	_ = l.Read(round, func(_ int, message []byte) {
		// Only a summary is sure to be of a new kill.
		if k, ok := parseKill(message); ok && (bytes.HasPrefix(message, []byte("oom-kill:")) || !slices.Contains(l.latest, k.pid)) {
			k.owner = ownerOf(k, services)
			kills, l.latest = append(kills, k), append(l.latest[max(0, len(l.latest)-remembered):], k.pid)
		}
	})
	return kills
}

// ownerOf goes by the name too, since in a PID namespace the log's numbers are another's.
func ownerOf(k kill, services map[key]*service) *service {
	pid, _ := strconv.ParseInt(k.pid, 10, 32)
	for _, svc := range services {
		for _, g := range svc.groups {
			if slices.ContainsFunc(g.processes, func(p *process) bool { return int64(p.pid) == pid && p.name == k.name }) {
				return svc
			}
		}
	}
	return nil
}
