package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
	"homeostat/sensors/internal/sensing"
)

func halfFull(string) (Usage, error) {
	return Usage{Blocks: 100, Free: 50, Available: 50, Inodes: 10, FreeInodes: 2}, nil
}

// read mounts lines of "DEVICE ROOT POINT TYPE SOURCE [OPTIONS]" under root, and returns the readings by name.
func read(t *testing.T, s *Sensor, root string, now time.Time, mounts ...string) (map[string]series.Reading, sensing.Report) {
	var table strings.Builder
	for _, line := range append([]string{"8:1 / / ext4 /dev/sda1"}, mounts...) {
		f := append(strings.Fields(line), "rw")
		fmt.Fprintf(&table, "30 1 %s %s %s rw shared:1 - %s %s %s\n", f[0], f[1], f[2], f[3], f[4], f[5])
	}
	require.NoError(t, os.MkdirAll(filepath.Join(root, "proc/self"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(root, "proc/self/mountinfo"), []byte(table.String()), 0o644))
	report, err := s.Read(t.Context(), sensing.Round{Root: root, Budget: time.Minute, Now: func() time.Time { return now }})
	require.NoError(t, err)
	readings := map[string]series.Reading{}
	for _, reading := range report.Readings {
		readings[reading.Name] = reading
	}
	return readings, report
}

func TestHungMountHasOneCallOutstandingAndHidesNoOther(t *testing.T) {
	var calls atomic.Int32
	release, root, now := make(chan struct{}), t.TempDir(), time.Now()
	s := New(sensing.NewNames(nil, now), func(path string) (Usage, error) {
		if strings.HasSuffix(path, "/nfs") {
			calls.Add(1)
			<-release
		}
		return halfFull(path)
	})
	const nfs = "0:50 / /nfs nfs4 server:/export"
	for range 100 {
		got, report := read(t, s, root, now, nfs)
		require.True(t, got["diskfree"].Known)
		require.Contains(t, got, "diskfree_nfs")
		require.False(t, got["diskfree_nfs"].Known)
		require.Contains(t, report.Problems[0], "/nfs does not answer")
		got, _ = read(t, s, root, now)
		require.NotContains(t, got, "diskfree_nfs")
	}
	require.EqualValues(t, 1, calls.Load())
	close(release)
	testenv.Eventually(t, "recovery", func() bool {
		got, _ := read(t, s, root, now, nfs)
		return got["diskfree_nfs"].Known
	})
}

func TestReservedBlocksAreNotFreeAsInDf(t *testing.T) {
	s := New(sensing.NewNames(nil, time.Now()), func(string) (Usage, error) { return Usage{Blocks: 100, Free: 5}, nil })
	got, _ := read(t, s, t.TempDir(), time.Now())
	require.True(t, got["diskfree"].Known)
	require.Zero(t, got["diskfree"].Value)
	require.InDelta(t, 5, *got["diskfree"].LimitBelow, 0)
	require.NotContains(t, got, "inodesfree", "this filesystem has no fixed number of inodes")
}

func TestEachRealFilesystemIsWatchedOnce(t *testing.T) {
	got, _ := read(t, New(sensing.NewNames(nil, time.Now()), halfFull), t.TempDir(), time.Now(),
		"8:2 /www /w xfs /dev/sda2", "8:2 / /var/log xfs /dev/sda2", "8:1 /usr /usr ext4 /dev/sda1", `8:3 / /My\040Disk vfat /dev/sdb1`,
		"0:9 / /tmp tmpfs tmpfs", "0:10 / /merged overlay overlay", "7:0 / /opt/image squashfs /dev/loop0",
		"8:4 / /var/lib/kubelet/pods/1 ext4 /dev/sdc", "8:5 / /var/lib/docker ext4 /dev/sdd", "0:11 / /normal zfs tank",
		"8:6 / /covered ext4 /dev/sde", "0:12 / /covered tmpfs tmpfs rw,size=0k",
		"0:20 / /dev tmpfs tmpfs", "0:21 / /dev/shm tmpfs shm", "0:22 / /run/user/1000 tmpfs tmpfs", "0:23 / /secrets tmpfs tmpfs ro,size=4k",
		"0:24 / /var/lib/kubelet/pods/2/token tmpfs tmpfs",
		"8:7 / /var/lib/containers/storage xfs /dev/sdf", "8:7 /overlay /var/lib/containers/storage/overlay xfs /dev/sdf",
		"0:13 / /var/lib/docker/zfs/graph/1a zfs tank/1a", "0:14 / /var/lib/lxd/a zfs fast/a", "0:15 / /var/lib/lxd/b zfs fast/b",
		"253:9 / /var/lib/docker/devicemapper/mnt/1a xfs /dev/mapper/docker-8:5-1-1a", "8:8 /pods/1/log /dev/termination-log ext4 /dev/sdg")
	for _, ending := range []string{
		"", "_var_log", "_my_disk", "_var_lib_docker", "_normal_2", "_var_lib_kubelet_pods_1", "_var_lib_containers_storage", "_var_lib_lxd_a",
		"_tmp", "_dev_shm",
	} {
		require.InDelta(t, 50, got["diskfree"+ending].Value, 0, ending)
		require.InDelta(t, 20, got["inodesfree"+ending].Value, 0, ending)
	}
	require.Len(t, got, 20)
}

func TestFilesystemThatCannotFillHasNoLimit(t *testing.T) {
	s := New(sensing.NewNames(nil, time.Now()), halfFull)
	for mount, limited := range map[string]bool{
		"7:0 / / squashfs /dev/loop0": false, "0:9 / / overlay composefs ro,lowerdir=/a": false,
		"8:2 / / ext4 /dev/sda2 ro": false, "8:2 / / ext4 /dev/sda2 rw,errors=remount-ro": true,
	} {
		got, _ := read(t, s, t.TempDir(), time.Now(), mount)
		require.Len(t, got, 2)
		for _, reading := range got {
			require.Equal(t, limited, reading.LimitBelow != nil, mount)
		}
	}
}

func TestClashingNamesStayNumberedAcrossRestarts(t *testing.T) {
	names, now := sensing.NewNames(nil, time.Now()), time.Now()
	read(t, New(names, halfFull), t.TempDir(), now, "8:2 / /a-b ext4 /dev/b", "8:3 / /a/b ext4 /dev/c")
	got, _ := read(t, New(sensing.NewNames(names.All(), now), halfFull), t.TempDir(), now, "8:3 / /a/b ext4 /dev/c")
	require.Contains(t, got["diskfree_a_b_2"].Description, "/a/b")
	require.NotContains(t, got, "diskfree_a_b")
}

func TestMountsThatComeAndGoCannotGrowTheSeries(t *testing.T) {
	root, now := t.TempDir(), time.Now()
	names := sensing.NewNames(nil, now)
	s, series := New(names, halfFull), map[string]bool{}
	for i := range 300 {
		got, report := read(t, s, root, now, fmt.Sprintf("8:2 / /mnt/%d ext4 /dev/sdb", i))
		for name := range got {
			series[name] = true
		}
		require.Equal(t, i >= sensing.MaxInstances, len(report.Notes) == 1)
	}
	require.Len(t, series, 2*(sensing.MaxInstances+1))
	got, _ := read(t, s, root, now.Add(25*time.Hour), "8:2 / /data ext4 /dev/sdb")
	require.Contains(t, got, "diskfree_data", "a name long unused makes room")
	require.Len(t, names.All(), sensing.MaxInstances)
}
