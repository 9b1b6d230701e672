//go:build drill

package drill

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

const siteAddress = "192.0.2.1"

// internet is a network namespace at the far end of a veth pair, with the addresses 198.51.100.0/24 and 203.0.113.0/24.
type internet struct{ jobs chan func() }

func (h *host) connect() *internet {
	in, thread := &internet{make(chan func())}, make(chan int)
	var err error
	go func() {
		runtime.LockOSThread() // The namespace is this thread's, and ends with it.
		err = syscall.Unshare(syscall.CLONE_NEWNET)
		thread <- syscall.Gettid()
		for job := range in.jobs {
			job()
		}
	}()
	id := fmt.Sprint(<-thread)
	require.NoError(h, err)
	h.sh(`ip link add eth0 up type veth peer name far netns "$1"
		ip address add "$2/24" dev eth0
		ip route add default via 192.0.2.2
		nsenter --net="/proc/1/task/$1/ns/net" sh -ec 'ip link set far up; ip link set lo up; ip address add 192.0.2.2/24 dev far
			ip route add local 198.51.100.0/24 dev lo; ip route add local 203.0.113.0/24 dev lo'`, id, siteAddress)
	return in
}

// dial connects to a port of the host from an address.
func (in *internet) dial(from string, port int) (conn net.Conn, err error) {
	done := make(chan struct{})
	in.jobs <- func() {
		defer close(done)
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}, Timeout: 50 * time.Millisecond}
		conn, err = dialer.Dial("tcp", fmt.Sprint(siteAddress, ":", port))
	}
	<-done
	return conn, err
}

// visit has a few visitors ask for the site for ever, about twenty times a second in all.
func (in *internet) visit() {
	const visitors = 4
	for i := range visitors {
		client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				return in.dial(fmt.Sprint("198.51.100.", 10+i), 80)
			},
		}}
		go every(200*time.Millisecond, func() { go status(client, "http://"+siteAddress+"/") })
		time.Sleep(50 * time.Millisecond)
	}
}

// status returns that of a page, or 0.
func status(client *http.Client, url string) int {
	response, err := client.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func every(period time.Duration, job func()) {
	for range time.Tick(period) {
		job()
	}
}
