// Package command runs programs with a deadline, and keeps values from the host out of their syntax.
package command

import "time"

// Span is the bytes of a text from Start up to End.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Line is a command as a policy wrote it. What Data marks is never split, quoted or expanded.
type Line struct {
	Text string `json:"text,omitzero"`
	Data []Span `json:"data,omitzero"`
}

// Spec says what to run, and how.
type Spec struct {
	// Line is given to /bin/sh if Shell is true, and otherwise cut into words.
	Line  Line `json:"line,omitzero"`
	Shell bool `json:"shell,omitzero"`
	// Args follow the words of Line, as they are. If Line is empty, they are the whole command.
	Args []string `json:"args,omitzero"`
	// Env adds NAME=value pairs to the environment.
	Env []string `json:"env,omitzero"`
	// Timeout ends the whole process group. Zero means the runner's default.
	Timeout time.Duration `json:"timeout_ns,omitzero"`
	// User and Group are names or numbers, or empty to stay as the agent is.
	User   string `json:"user,omitzero"`
	Group  string `json:"group,omitzero"`
	Dir    string `json:"dir,omitzero"`
	Chroot string `json:"chroot,omitzero"`
	// Umask is nil to keep the agent's.
	Umask *int `json:"umask,omitzero"`
	// Detach is for a command that may leave a daemon behind, which must outlive it. Without it, a
	// command has not ended until all that it started have closed its output.
	Detach bool `json:"detach,omitzero"`
	// Background starts the command and does not wait. Its output is dropped; its Timeout still holds.
	Background bool `json:"background,omitzero"`
	// Status, unless empty, is the path of a file to which a Background command's end is written, for ReadStatus.
	// Linger is how long that end is waited for.
	Status string        `json:"-"`
	Linger time.Duration `json:"-"`
	// Uninterruptible is for a command that does harm if it is ended halfway, such as a package manager. It is
	// waited for even if the context ends, and runs on if it times out or the agent is killed.
	Uninterruptible bool `json:"uninterruptible,omitzero"`
}

// Result is how a command ended.
type Result struct {
	// ExitCode is 128 plus the signal's number for a command that a signal ended.
	ExitCode int
	// Stdout and Stderr are cut at the runner's limit.
	Stdout, Stderr string
	// Truncated is true if Stdout was cut.
	Truncated bool
	// Running is true for a Background command that has not been seen to end.
	Running bool
}
