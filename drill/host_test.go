//go:build drill

package drill

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
	"homeostat/learn"
)

const (
	interval = 250 * time.Millisecond
	// lesson is how many samples envd takes before any trouble.
	lesson   = learn.HostWarmUp + 20
	stateDir = "/var/lib/drill"
)

// host is the one that this process is the init of. All that it writes is in memory, and ends with it.
type host struct {
	*testing.T
	mail     *mailtest.Server
	services map[string]*service
	internet *internet
	// settings are envd's. They are a destination, a probe and a scrape.
	settings string
}

// rootScript gives the host a root of its own, which shows the machine's files and keeps changes in memory.
//
// The kernel counts processor time, load, pressure and open files for the whole machine, where the other hosts
// and whatever else runs would show. So here those stand still, and its log and disks are hidden.
const rootScript = `
cd "$1" && mount -t tmpfs -o size=512m tmpfs . && cd "$1"
layer() { mkdir -p upper$1 work$1 "$3" && mount -t overlay -o "lowerdir=$2,upperdir=upper$1,workdir=work$1" overlay "$3"; }
layer 1 / root
layer 2 "$2" root/opt/homeostat
layer 3 "${3%/*}" root/opt/drill
mount -t proc proc root/proc
mount -t sysfs sysfs root/sys
mount -t tmpfs -o size=0 tmpfs root/run
mount --bind /dev root/dev
mount --bind /dev/null root/dev/kmsg
for file in stat loadavg sys/fs/file-nr; do
	cat /proc/$file >"root/run/${file##*/}" && mount --bind "root/run/${file##*/}" root/proc/$file
done
for folder in proc/pressure sys/block sys/class/thermal; do
	[ ! -d root/$folder ] || mount -t tmpfs tmpfs root/$folder
done
echo 0 >/proc/sys/net/ipv4/tcp_max_tw_buckets # At this pace, closed connections would pile up for the whole drill.
touch root/.dockerenv
hostname shop1
mkdir root/old && pivot_root root root/old
cd / && umount -l /old`

func boot(t *testing.T, scratch string) *host {
	h := &host{T: t, services: map[string]*service{}}
	self, err := os.Executable()
	require.NoError(t, err)
	t.Setenv("PATH", "/opt/roles:/opt/homeostat:/usr/sbin:/usr/bin:/sbin:/bin")
	t.Setenv("HOMEOSTAT_STATE_DIR", stateDir)
	h.sh(rootScript, scratch, os.Getenv("HOMEOSTAT_TEST_BIN"), self)
	require.NoError(t, os.Chdir("/"))
	require.NoError(t, workload.MountCgroups())
	for role := range roles() {
		h.sh(`mkdir -p /opt/roles && ln -s "/opt/drill/$1" "/opt/roles/$2"`, filepath.Base(self), role)
	}
	h.internet, h.mail = h.connect(), mailtest.Start(t, mail.StartTLS)
	h.settings = h.mail.Table() + `
[[measure]]
name = "site"
http = "http://127.0.0.1/"

[[scrape]]
name = "shop"
url = "http://` + shopAddress + `/metrics"
`
	h.write("/etc/nginx/nginx.conf", `daemon off; pid /run/nginx.pid; error_log /dev/null;
events { worker_connections 2048; }
http {
	access_log off; keepalive_requests 100000;
	upstream shop { server `+shopAddress+` max_fails=0; keepalive 4; }
	server { listen 80; location / { proxy_pass http://shop; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_set_header X-Site $server_addr; } }
}`)
	h.install("redis", "redis-server", "--bind", "127.0.0.1", "--save", "")
	h.install("shop", "shop")
	h.install("nginx", "nginx")
	return h
}

// open starts the services, the visitors, and then envd.
func (h *host) open() {
	for _, s := range h.services {
		s.start()
	}
	testenv.Eventually(h, "the site", func() bool { return status(http.DefaultClient, "http://127.0.0.1/") == http.StatusOK })
	go h.internet.visit()
	h.write("/etc/homeostat/envd.toml", h.settings)
	h.install("envd", "envd", "run", "--state-dir", stateDir, "--config", "/etc/homeostat/envd.toml", "--interval", interval.String()).start()
}

// wait lets envd take so many more samples.
func (h *host) wait(samples int64) {
	for until := h.samples() + samples; h.samples() < until; {
		time.Sleep(interval * time.Duration(max(1, (until-h.samples())/2)))
	}
}

// samples is how many envd has learned.
func (h *host) samples() (most int64) {
	f, _ := feed.Read(statedir.Under(stateDir).Run) // There is none at first.
	for _, o := range f.Observables {
		most = max(most, o.Samples)
	}
	return most
}

// subjects are those of the mails so far, without the host's name.
func (h *host) subjects() (all []string) {
	for _, m := range h.mail.Mails() {
		_, subject, _ := strings.Cut(m.Subject, "] ")
		all = append(all, subject)
	}
	return all
}

func (h *host) sh(script string, args ...string) string {
	h.Helper()
	output, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	require.NoError(h, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// try returns what a program prints, however it ends.
func (h *host) try(program string, args ...string) string {
	output, err := exec.Command(program, args...).CombinedOutput()
	return fmt.Sprintln(string(output), err)
}

func (h *host) write(path, text string) {
	require.NoError(h, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(h, os.WriteFile(path, []byte(text), 0o644))
}

// showKernelLog is for the one host that writes to it.
func (h *host) showKernelLog() { require.NoError(h, syscall.Unmount("/dev/kmsg", 0)) }

// addDisk mounts a new ext4 filesystem whose image is in a folder, and returns its device's name.
func (h *host) addDisk(folder, point, size string) string {
	return h.sh(`image=$(mktemp -p "$1") && fallocate -l "$3" "$image" && mkfs.ext4 -q -b 4096 -m 0 -E nodiscard,lazy_itable_init=0 "$image"
		mkdir -p "$2" && mount -o loop "$image" "$2"
		device=$(findmnt -n -o SOURCE "$2") && ln -s "../devices/virtual/block/${device#/dev/}" /sys/block/ && echo "${device#/dev/}"`, folder, point, size)
}
