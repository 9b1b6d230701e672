package sockets

import (
	"fmt"
	"maps"
	"slices"

	"homeostat/internal/units"
	"homeostat/sensors/internal/probe"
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
func (s Service) observables() []probe.Observable {
	const minChange = 20
	return []probe.Observable{
		{Name: s.Name + "_in", Description: fmt.Sprintf("Connections to port %d on this host", s.Port), Unit: units.Count, MinChange: minChange},
		{Name: s.Name + "_out", Description: fmt.Sprintf("Connections from this host to port %d", s.Port), Unit: units.Count, MinChange: minChange},
	}
}
