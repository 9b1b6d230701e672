package mail

import (
	"errors"
	"strings"
)

// settingsError is a failure between two texts that may name settings, by their keys in envd.toml.
type settingsError struct {
	before string
	cause  error
	after  string
}

func (e settingsError) Error() string { return e.before + e.cause.Error() + e.after }
func (e settingsError) Unwrap() error { return e.cause }

// Reword is for an error of Send, and a caller whose settings have other names than mail.server and its like.
// What a server said, and its name, stay as they are.
func Reword(err error, names *strings.Replacer) error {
	if e, ok := errors.AsType[settingsError](err); ok {
		return settingsError{names.Replace(e.before), e.cause, names.Replace(e.after)}
	}
	return err
}
