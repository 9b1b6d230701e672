//go:build drill

package drill

import (
	"os"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/workload"
)

// service is run as systemd would: in a cgroup that is made at each start, and removed at each end.
type service struct {
	*host
	name    string
	command []string
	// limits are files of its cgroup, with their values. restart starts it again whenever it ends.
	limits  map[string]string
	restart bool
	// downtime is how much longer than a moment it is then away.
	downtime time.Duration

	mutex   sync.Mutex
	cgroup  workload.Cgroup
	process *os.Process
}

// install adds a service, which starts when the host opens.
func (h *host) install(name string, command ...string) *service {
	h.write("/etc/systemd/system/"+name+".service", "")
	h.services[name] = &service{host: h, name: name, command: command, limits: map[string]string{}}
	return h.services[name]
}

func (s *service) start() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	cgroup, err := workload.NewService(s.name)
	assert.NoError(s, err)
	for file, value := range s.limits {
		assert.NoError(s, cgroup.Set(file, value))
	}
	cmd := cgroup.Command(s.command[0], s.command[1:]...)
	log, err := os.OpenFile("/var/log/"+s.name+".log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	assert.NoError(s, err)
	defer log.Close()
	if cmd.Stdout, cmd.Stderr = log, log; !assert.NoError(s, cmd.Start()) {
		return
	}
	s.cgroup, s.process = cgroup, cmd.Process
	go func() {
		_ = cmd.Wait() // How it ended is for envd to find.
		if assert.NoError(s, cgroup.Remove()); s.restart {
			time.Sleep(50*time.Millisecond + s.downtime)
			s.start()
		}
	}()
}

func (s *service) signal(signal os.Signal) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	require.NoError(s, s.process.Signal(signal))
}

// limit changes a file of the running service's cgroup.
func (s *service) limit(file, value string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	require.NoError(s, s.cgroup.Set(file, value))
}
