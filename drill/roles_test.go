//go:build drill

package drill

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"
)

const shopAddress = "127.0.0.1:8081"

// roles are the programs that the test binary is when it is started under their names.
func roles() map[string]func() {
	return map[string]func(){"shop": serveShop, "uploader": upload, "archiver": archive, "systemctl": systemctl}
}

// shop is the application. It counts visits in redis, and has bugs that can be set off.
type shop struct {
	failing, slow atomic.Bool

	mutex sync.Mutex
	redis net.Conn
	kept  []any
}

// setOff starts one of the shop's bugs.
func (h *host) setOff(bug string) {
	require.Equal(h, http.StatusOK, status(http.DefaultClient, "http://"+shopAddress+"/bug/"+bug))
}

func (s *shop) bugs() map[string]func() {
	keep := func(period time.Duration, what func() any) func() {
		return func() { every(period, func() { s.kept = append(s.kept, what()) }) }
	}
	return map[string]func(){
		"leak":        keep(interval, func() any { return bytes.Repeat([]byte{1}, 3<<20) }),
		"gorge":       keep(time.Millisecond, func() any { return bytes.Repeat([]byte{1}, 16<<20) }),
		"descriptors": keep(20*time.Millisecond, func() any { file, _ := os.Open(os.DevNull); return file }),
		"spin": func() {
			for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
				_ = rand.Int()
			}
		},
		"errors": func() { s.failing.Store(true) },
		"slow":   func() { s.slow.Store(true) },
	}
}

func serveShop() {
	s, registry := new(shop), prometheus.NewRegistry()
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "http_requests_total"}, []string{"code"})
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "http_request_duration_seconds"}, nil)
	registry.MustRegister(requests, seconds)
	http.Handle("/", promhttp.InstrumentHandlerCounter(requests, promhttp.InstrumentHandlerDuration(seconds, s)))
	http.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	for name, bug := range s.bugs() {
		http.HandleFunc("/bug/"+name, func(http.ResponseWriter, *http.Request) { time.AfterFunc(10*time.Millisecond, bug) })
	}
	log.Fatal(http.ListenAndServe(shopAddress, nil))
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.slow.Load() {
		time.Sleep(150 * time.Millisecond)
	}
	// Its errors spare the probe, which asks on loopback, so that only the metrics show them.
	if visits, err := s.count(); err != nil || s.failing.Load() && r.Header.Get("X-Site") == siteAddress && rand.IntN(2) == 0 {
		w.WriteHeader(http.StatusInternalServerError)
	} else {
		fmt.Fprint(w, visits)
	}
}

func (s *shop) count() (visits string, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.redis == nil {
		if s.redis, err = net.Dial("tcp", "127.0.0.1:6379"); err != nil {
			return "", err
		}
	}
	fmt.Fprint(s.redis, "INCR visits\r\n")
	if visits, err = bufio.NewReader(s.redis).ReadString('\n'); err != nil {
		s.redis.Close()
		s.redis = nil
	}
	return visits, err
}

// upload adds 2 MiB a second to a file.
func upload() {
	file, err := os.Create(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	every(interval, func() { _, _ = file.Write(make([]byte, 512<<10)) }) // It goes on trying when the disk is full.
}

// archive writes over the same part of a file, past the page cache, at 5 MiB a second.
func archive() {
	file, err := os.OpenFile(os.Args[1], os.O_WRONLY|os.O_CREATE|syscall.O_DIRECT, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	block, err := syscall.Mmap(-1, 0, 256<<10, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE) // It must be aligned.
	every(50*time.Millisecond, func() {
		if err == nil {
			_, err = file.WriteAt(block, 0)
		}
		if err != nil {
			log.Fatal(err)
		}
	})
}
