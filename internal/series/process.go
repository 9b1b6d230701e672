package series

// Process is the work, in one sample, of all processes with the same command, user and service.
// Its texts are data from the host, and private. It never holds arguments.
type Process struct {
	Command string `json:"command"`
	User    string `json:"user"`
	// Service is the label of its systemd unit or container, if any, as in svc_cpu_LABEL.
	Service string `json:"service,omitempty"`
	// Count is how many there are, and PID the one that used most CPU, or else most memory.
	Count int `json:"count"`
	PID   int `json:"pid"`
	Usage
}

// Usage includes the work of children that ended since the last sample.
type Usage struct {
	// CPU is in percent of one processor, Memory in resident bytes, and IO in bytes a second to and from disks.
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
	IO     float64 `json:"io"`
}
