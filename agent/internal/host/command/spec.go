// Package command runs programs with a deadline, and keeps values from the host out of their syntax.
package command

import "time"

// Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// Line is a command as a policy wrote it. What Data marks is never split, quoted or expanded.
type Line struct {
	Text string
	Data []Span
}

// Spec says what to run, and how.
type Spec struct {
	// Line is given to /bin/sh if Shell is true, and otherwise cut into words.
	Line  Line
	Shell bool
	// Args follow the words of Line, as they are. If Line is empty, they are the whole command.
	Args []string
	// Env adds NAME=value pairs to the environment.
	Env []string
	// Timeout ends the whole process group. Zero means the runner's default.
	Timeout time.Duration
	// User and Group are names or numbers, or empty to stay as the agent is.
	User, Group string
	Dir, Chroot string
	// Umask is nil to keep the agent's.
	Umask *int
	// Detach is for a command that may leave a daemon behind, which must outlive it. Without it, a
	// command has not ended until all that it started have closed its output.
	Detach bool
	// Background starts the command and does not wait. Its output is dropped; its Timeout still holds.
	Background bool
	// Uninterruptible is for a command that does harm if it is ended halfway, such as a package manager. It is
	// waited for even if the context ends, and runs on if it times out or the agent is killed.
	Uninterruptible bool
}

// Result is how a command ended.
type Result struct {
	// ExitCode is 128 plus the signal's number for a command that a signal ended.
	ExitCode int
	// Stdout and Stderr are cut at the runner's limit.
	Stdout, Stderr string
	// Truncated is true if Stdout was cut.
	Truncated bool
}
