package function

import (
	"context"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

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
		return Result{Values: []rule.Value{data(oneLine)}}, nil
	}
}
