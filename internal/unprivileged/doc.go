// Package unprivileged starts programs without the capabilities that the daemon was granted.
package unprivileged
