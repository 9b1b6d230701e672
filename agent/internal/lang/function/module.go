package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/state/trust"
)

// Effects is what a module printed.
type Effects struct {
	// Define and Undefine have no class in common: the module's last word on each counts.
	Define, Undefine []string
	Variables        []Variable
	// Output is its other lines, which are for the user.
	Output []string
}

func prepModule(r *rule.Reader, arguments []rule.Value) call {
	if err := CheckModuleName(arguments[0].Text); err != nil {
		r.Fail(arguments[0], err.Error(), "give the name alone, and set ModuleDirectory to its folder")
	}
	return func(ctx context.Context, host *Host, scope Scope) (Result, error) {
		effects, err := Module(ctx, host, scope, arguments[0].Text, arguments[1].Line())
		return Result{Truth: err == nil, Effects: effects}, err
	}
}

// CheckModuleName refuses a name that would lead out of the folder of modules.
func CheckModuleName(name string) error {
	if bare := strings.TrimPrefix(name, "module:"); strings.Trim(bare, ".") == "" || strings.Contains(bare, "/") {
		return fmt.Errorf("%q is not the name of a module", name)
	}
	return nil
}

// Module runs the module called name, with or without its "module:", and reads what it prints.
// The effects count even if there is an error, which a non-zero exit is.
func Module(ctx context.Context, host *Host, scope Scope, name string, arguments command.Line) (Effects, error) {
	path, err := findModule(host, scope, name)
	if err != nil {
		return Effects{}, err
	}
	line := join([]rule.Value{data(path), {Text: arguments.Text, Data: arguments.Data}}, " ")
	ended, err := host.Run(ctx, command.Spec{Line: line.Line(), Env: []string{"CFALLCLASSES=" + strings.Join(scope.Classes(), ":")}})
	if err != nil {
		return Effects{}, err
	}
	effects := readEffects(ended.Stdout)
	for line := range strings.Lines(ended.Stderr) {
		effects.Output = append(effects.Output, strings.TrimRight(line, "\r\n"))
	}
	if ended.ExitCode != 0 {
		err = fmt.Errorf("%s ended with exit status %d", path, ended.ExitCode)
	}
	return effects, err
}

func findModule(host *Host, scope Scope, name string) (string, error) {
	if err := CheckModuleName(name); err != nil {
		return "", err
	}
	setting, _ := scope.Setting("ModuleDirectory")
	if setting.Text != "" && !filepath.IsAbs(setting.Text) {
		return "", fmt.Errorf("ModuleDirectory is %q, which is not an absolute path", setting.Text)
	}
	folder, err := filepath.Abs(cmp.Or(setting.Text, host.Modules))
	if err != nil {
		return "", err
	}
	bare := strings.TrimPrefix(name, "module:")
	// In module:role.web.db, what follows the name declares the classes that it may set.
	for stem := bare; strings.Trim(stem, ".") != ""; stem = stem[:max(strings.LastIndexByte(stem, '.'), 0)] {
		for _, file := range []string{"module:" + stem, stem} {
			path := filepath.Join(folder, file)
			if err := trust.Check(path); !errors.Is(err, fs.ErrNotExist) {
				return path, err
			}
		}
	}
	return "", fmt.Errorf("there is no module:%s in %s; put it there, or set ModuleDirectory", bare, folder)
}

func readEffects(output string) (effects Effects) {
	var classes []string
	isSet := map[string]bool{}
	for line := range strings.Lines(output) {
		if line = strings.TrimRight(line, "\r\n"); line == "" {
			continue
		}
		names := classNames(line[1:])
		name, value, assigns := strings.Cut(line[1:], "=")
		switch sign := line[0]; {
		case sign == '=' && assigns && name != "" && !strings.ContainsAny(name, " \t"):
			effects.Variables = append(effects.Variables, Variable{Name: name, Value: data(value)})
		case (sign == '+' || sign == '-') && len(names) > 0:
			for _, class := range names {
				if _, seen := isSet[class]; !seen {
					classes = append(classes, class)
				}
				isSet[class] = sign == '+'
			}
		default:
			effects.Output = append(effects.Output, line)
		}
	}
	for _, class := range classes {
		if isSet[class] {
			effects.Define = append(effects.Define, class)
		} else {
			effects.Undefine = append(effects.Undefine, class)
		}
	}
	return effects
}

// classNames reads a list as define= does. Prose, such as "-- done --", gives none.
func classNames(list string) (names []string) {
	if list = strings.TrimRight(list, " \t"); strings.ContainsAny(list, " \t") || strings.IndexAny(list, "+-") == 0 {
		return nil
	}
	for name := range strings.FieldsFuncSeq(list, func(c rune) bool { return strings.ContainsRune(":,.", c) }) {
		names = append(names, classexpr.Canonify(name))
	}
	return names
}

func commandSpec(r *rule.Reader, line rule.Value) command.Spec {
	if strings.TrimSpace(line.Text) == "" {
		r.Fail(line, r.Rule.Subject.Text+" has no command", "give one, such as /bin/true")
	}
	return command.Spec{Line: line.Line(), Shell: strings.Contains(r.Rule.Subject.Text, "Shell")}
}

func returnsZero(r *rule.Reader, arguments []rule.Value) call {
	spec := commandSpec(r, arguments[0])
	return func(ctx context.Context, host *Host, _ Scope) (Result, error) {
		ended, err := host.Run(ctx, spec)
		return Result{Truth: err == nil && ended.ExitCode == 0}, err
	}
}

func execResult(r *rule.Reader, arguments []rule.Value) call {
	spec := commandSpec(r, arguments[0])
	return func(ctx context.Context, host *Host, _ Scope) (Result, error) {
		ended, err := host.Run(ctx, spec)
		if err != nil {
			return Result{}, err
		}
		oneLine := strings.NewReplacer("\r\n", " ", "\n", " ").Replace(strings.TrimSpace(ended.Stdout))
		return Result{Values: []rule.Value{data(oneLine)}, Failed: ended.ExitCode != 0}, nil
	}
}
