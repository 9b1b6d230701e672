package conflict_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/internal/class/hostclass"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
)

// Each rule's guard is one real situation: its classes are set, and those of all the others are not.
func TestNoRealSituationIsThoughtImpossible(t *testing.T) {
	var moments, hosts, levels [][]string
	random, zone := rand.New(rand.NewPCG(1, 2)), time.FixedZone("", 5*3600+1800)
	for range 200 {
		moments = append(moments, timeclass.At(time.Date(2028, 1, 1, 0, random.IntN(2*366*24*60), 0, 0, zone)))
	}
	for _, h := range []hostclass.Host{
		{Distribution: "debian", Version: "12"}, {Distribution: "ubuntu", Version: "24.04", Like: "debian"},
		{Distribution: "rhel", Version: "9.4", Like: "fedora"}, {Distribution: "rocky", Version: "9.4", Like: "rhel centos fedora"},
		{Distribution: "fedora", Version: "40"}, {Distribution: "sles", Version: "15.6", Like: "suse"}, {Distribution: "alpine", Version: "3.20.1"},
	} {
		h.System, h.Release, h.Machine = "Linux", "6.1.0-9-amd64", "x86_64"
		hosts = append(hosts, h.Classes())
	}
	hosts = append(hosts, hostclass.Host{System: "FreeBSD", Release: "14.1-RELEASE", Machine: "amd64"}.Classes())
	for _, direction := range []string{feed.High, feed.Low} {
		for _, level := range []string{feed.Normal, feed.Learning, feed.Dev1, feed.Dev2, feed.Dev3, feed.Anomalous} {
			levels = append(levels, feed.LevelClasses("cpu", direction, level))
		}
	}
	var text strings.Builder
	for _, situations := range [][][]string{moments, hosts, levels} {
		for _, set := range situations {
			fmt.Fprintf(&text, "files: %s:: /f\n", exactly(set, situations))
		}
	}
	assert.Empty(t, find(t, text.String()).Warnings)
}

func exactly(set []string, situations [][]string) string {
	said, terms := map[string]bool{}, []string{}
	for i, classes := range append([][]string{set}, situations...) {
		for _, class := range classes {
			if !said[class] {
				said[class], terms = true, append(terms, strings.Repeat("!", min(i, 1))+class)
			}
		}
	}
	return strings.Join(terms, ".")
}
