package datasets

import (
	"errors"
	"strings"
)

// ErrBinarySysstat is Read's error for a file that sadc wrote. SadfCommand gives the remedy.
var ErrBinarySysstat = errors.New("this is a binary sysstat file")

// SadfCommand is the shell command that turns the binary sysstat file at path into text that Read reads.
func SadfCommand(path string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./"
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if strings.Trim(path, plain) != "" {
		path = "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return "sadf -d " + path + " -- -A -F MOUNT > sysstat.csv"
}
