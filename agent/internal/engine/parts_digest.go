package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// readPartOf refuses the options that would let a part keep a time of its own.
func readPartOf(r *rule.Reader) {
	service, ok := r.Value("partof")
	if !ok {
		return
	}
	if service.Text == "" {
		r.Fail(service, "partof= is empty", "name a unit of services")
	}
	for _, option := range r.Rule.Options {
		if slices.Contains([]string{"ifelapsed", "expireafter", "id", "after", "every", "at", "jitter", "spread"}, option.Name) {
			r.Fail(rule.Value{Place: option.Place}, "a part runs when its service does, so it takes no "+option.Name+"=",
				"give the option to the rule of services")
		}
	}
}

// withParts is the rule as its lock knows it. A service starts afresh when one of its parts is edited.
func (t *ruleRun) withParts() rule.Rule {
	whole, p := t.rule, t.unclaimedParts()
	if p == nil {
		return whole
	}
	var names ruleNames
	for _, item := range p.items {
		rules, _ := t.run.scope.Rules(item) // The part reports its own mistakes.
		for _, part := range rules {
			whole.Arguments = append(slices.Clip(whole.Arguments), rule.Value{Text: names.next(part)})
		}
	}
	return whole
}

func (p *parts) Digest(ctx context.Context) string {
	digest, scope := sha256.New(), p.driver.run.scope
	says, _, _ := strings.Cut(p.driver.name, ".")
	fmt.Fprintln(digest, says)
	host := p.host
	host.Dry, host.Submit = true, func(step plan.Step) plan.Result {
		for _, change := range step.Changes {
			fmt.Fprintf(digest, "%q %q\n", step.Object, change.Describe())
			if write, ok := change.(plan.Write); ok {
				fmt.Fprintln(digest, write.Access, copyContent(digest, write.Content))
			}
		}
		return plan.Result{Err: step.Err}
	}
	for _, item := range p.items {
		if item.Section.Irreversible || !scope.Guard(item).Holds {
			continue
		}
		rules, _ := scope.Rules(item)
		for _, part := range rules {
			reader := rule.NewReader(part, scope)
			if action := Compile(reader); firstError(reader.Finish()) == nil {
				_, err := action.Plan(ctx, &host)
				fmt.Fprintln(digest, err)
			}
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func copyContent(to io.Writer, content plan.Content) error {
	from, err := content.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	_, err = io.Copy(to, from)
	return err
}
