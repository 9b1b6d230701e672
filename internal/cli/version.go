package cli

import "runtime/debug"

// Version returns the version that the Go toolchain recorded in this binary: the commit's tag, or
// else one made of its time and hash. It ends in "+dirty" if the checkout had changes.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// versionAndCommit is what --version prints. A build outside a git checkout has no commit.
func versionAndCommit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return Version() + ", commit " + setting.Value
			}
		}
	}
	return Version() + ", commit unknown"
}
