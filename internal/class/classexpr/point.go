package classexpr

import (
	"errors"
	"fmt"
	"strings"
)

// PointAt shows the expression under an Error, with a mark at the mistake. Other errors pass unchanged.
func PointAt(expression string, err error) error {
	const widest = 200
	mistake, ok := errors.AsType[*Error](err)
	if !ok || expression == "" || len(expression) > widest {
		return err
	}
	oneLine := strings.NewReplacer("\t", " ", "\r", " ", "\n", " ").Replace(expression)
	return fmt.Errorf("%w\n  %s\n  %*s", err, oneLine, mistake.Column, "^")
}
