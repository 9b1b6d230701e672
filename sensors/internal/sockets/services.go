package sockets

import (
	"fmt"
	"maps"
	"slices"

	"homeostat/internal/series"
	"homeostat/internal/units"
)

// Service is a port whose connections are counted, over TCP and perhaps UDP too.
type Service struct {
	Name string
	Port uint16
	UDP  bool
}

// builtin has the services of cfenvd and cf-monitord under their names, and telnet.
var builtin = []Service{
	{"ftp", 21, false}, {"ssh", 22, false}, {"telnet", 23, false}, {"smtp", 25, false}, {"www", 80, false},
	{"netbiosns", 137, true}, {"netbiosdgm", 138, true}, {"netbiosssn", 139, false}, {"imap", 143, false},
	{"irc", 194, false}, {"ldap", 389, false}, {"wwws", 443, false}, {"microsoft_ds", 445, false},
	{"ipp", 631, false}, {"ldaps", 636, false}, {"imaps", 993, false}, {"nfsd", 2049, true},
	{"mysql", 3306, false}, {"cfengine", 5308, false}, {"postgres", 5432, false}, {"www_alt", 8080, false},
	{"mongo", 27017, false},
}

// Services returns the built-in services and the user's. A built-in name moves that service to another port.
func Services(ports map[string]uint16) []Service {
	services := slices.Clone(builtin)
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		if i := slices.IndexFunc(services, func(s Service) bool { return s.Name == name }); i >= 0 {
			services[i].Port = ports[name]
		} else {
			services = append(services, Service{name, ports[name], true})
		}
	}
	return services
}

// observables returns the service's two, in and out.
func (s Service) observables() []series.Observable {
	const minChange = 20
	describe := func(format string) series.Observable {
		return series.Observable{Name: s.Name, Description: fmt.Sprintf(format, s.Port), Resource: series.Connections, Unit: units.Count, MinChange: minChange}
	}
	return []series.Observable{
		describe("Connections to port %d on this host").Flowing(series.In),
		describe("Connections from this host to port %d").Flowing(series.Out),
	}
}
