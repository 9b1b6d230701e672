package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"homeostat/datasets"
)

// A variant is the learner with other values for some of its parameters.
type variant struct {
	name string
	// changes are NAME=VALUE, between spaces.
	changes string
}

const parametersFile = "learn/parameters.go"

// build compiles envd in the folder work, with the variant's parameters laid over the source.
func (v variant) build(ctx context.Context, work string) (program string, _ error) {
	source, err := os.ReadFile(parametersFile)
	if err == nil {
		source, err = v.apply(source)
	}
	if err != nil {
		return "", err
	}
	program, changed, overlay := filepath.Join(work, "envd"), filepath.Join(work, "parameters.go"), filepath.Join(work, "overlay.json")
	replace, _ := json.Marshal(map[string]any{"Replace": map[string]string{parametersFile: changed}}) // Strings always encode.
	if err := errors.Join(os.WriteFile(changed, source, 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}
	_, err = output(ctx, "go", "build", "-ldflags=-s -w", "-buildvcs=false", "-overlay", overlay, "-o", program, "./cmd/envd")
	return program, err
}

func (v variant) apply(source []byte) ([]byte, error) {
	for change := range strings.FieldsSeq(v.changes) {
		name, value, _ := strings.Cut(change, "=")
		line := regexp.MustCompile(`(?m)^\t` + regexp.QuoteMeta(name) + ` += .*$`)
		if value == "" || !line.Match(source) {
			return nil, fmt.Errorf("%q is not NAME=VALUE for a constant of %s", change, parametersFile)
		}
		source = line.ReplaceAllLiteral(source, []byte("\t"+name+" = "+value))
	}
	return source, nil
}

func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	out, err := exec.CommandContext(ctx, program, args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %s", filepath.Base(program), args[0], strings.TrimSpace(string(failed.Stderr)))
	}
	return out, err
}

// grid gives a variant for each combination of values in a text such as "a=1,2 b=3".
func grid(text string) []variant {
	all := []variant{{}}
	for field := range strings.FieldsSeq(text) {
		name, values, _ := strings.Cut(field, "=")
		var longer []variant
		for _, v := range all {
			for value := range strings.SplitSeq(values, ",") {
				changes := strings.TrimSpace(v.changes + " " + name + "=" + value)
				longer = append(longer, variant{changes, changes})
			}
		}
		all = longer
	}
	return all
}

func evaluate(ctx context.Context, envd, folder string) (e datasets.Evaluation, _ error) {
	out, err := output(ctx, envd, "eval", "--json", folder)
	if err == nil {
		err = json.Unmarshal(out, &e)
	}
	return e, err
}
