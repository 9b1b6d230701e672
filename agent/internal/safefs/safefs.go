// Package safefs looks at files through directory handles, and never follows a link that another user
// could have planted. It only reads: package apply writes, through the same handles.
package safefs

// FS is the host's files.
type FS struct {
	// Root is the folder that stands for "/". It is empty for the real one.
	Root string
}
