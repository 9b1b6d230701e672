package revision

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// LocalZone names this process's time zone for another: by its name, or by the path of its file.
func LocalZone() string {
	if zone, set := os.LookupEnv("TZ"); set {
		return cmp.Or(strings.TrimPrefix(zone, ":"), "UTC")
	}
	return "/etc/localtime"
}

// OnHub is t in the server's time zone, which is that of the windows whoever asks. A zone that cannot
// be read is UTC, as it is for the server.
func (s Settings) OnHub(t time.Time) time.Time {
	if s.Zone == "" || len(s.Windows) == 0 {
		return t
	}
	zone, err := time.LoadLocation(s.Zone)
	if filepath.IsAbs(s.Zone) {
		data, _ := os.ReadFile(s.Zone) // No data is no zone.
		zone, err = time.LoadLocationFromTZData(s.Zone, data)
	}
	if err != nil {
		return t.UTC()
	}
	return t.In(zone)
}
