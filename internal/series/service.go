package series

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
