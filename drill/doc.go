// Package drill causes real trouble on small real hosts, and checks what envd tells of it. Run it with `make drill`.
//
// A host is nginx, an application and redis, each in a cgroup, in namespaces of their own. Each scenario has a host
// to itself and a file of its own, and all run side by side. docs/drill.md says how to add one.
package drill
