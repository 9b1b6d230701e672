package series

import "time"

// KnownService is what is remembered of a service from one run of the daemon to the next, so that
// it keeps its label, and is missed if it does not come back.
type KnownService struct {
	// Name is what the host calls it, and Label ends the names of its series.
	Name  string `json:"name"`
	Label string `json:"label"`
	// Origin is unit, container or command. Services of different origins may have the same name.
	Origin string `json:"origin"`
	// Anchor, if set, is a file that exists until the service is removed on purpose.
	Anchor string `json:"anchor,omitempty"`
	// Established is false for a newcomer that may yet prove short-lived.
	Established bool `json:"established,omitempty"`
	// LastUp is the start of the hour in which it last ran.
	LastUp time.Time `json:"last_up"`
}

// The families of a service's series.
const (
	ServiceUp        = "svc_up"
	ServiceCPU       = "svc_cpu"
	ServiceMemory    = "svc_mem"
	ServiceIO        = "svc_io"
	ServiceTasks     = "svc_tasks"
	ServiceFDs       = "svc_fds"
	ServiceThrottled = "svc_throttled"
	ServiceRestarts  = "svc_restarts"
	ServiceOOM       = "svc_oom"
)

// ServiceFamilies lists them.
func ServiceFamilies() []string {
	return []string{ServiceUp, ServiceCPU, ServiceMemory, ServiceIO, ServiceTasks, ServiceFDs, ServiceThrottled, ServiceRestarts, ServiceOOM}
}
