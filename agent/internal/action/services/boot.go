package services

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/plan"
)

// setAtBoot enables or disables the unit, if the rule says so and it is not so yet.
func (c *change) setAtBoot(ctx context.Context, now unitState) error {
	verb := c.verbs[0]
	if verb != "enable" && verb != "disable" {
		return nil
	}
	if err := now.unusable(); err != nil {
		if verb == "disable" {
			return nil
		}
		return fmt.Errorf("cannot enable %s: %w", c.unit, err)
	}
	file, err := c.fileState(ctx, now.id)
	if err != nil {
		return err
	}
	if file == "static" || file == "generated" || file == "transient" {
		return c.reportFixedAtBoot(verb, file, now)
	}
	if needed, err := c.needsAtBoot(ctx, verb, now.id, nil); err != nil || !needed {
		return err
	}
	if err := c.run(systemctl(verb, now.id)); err != nil {
		return err
	}
	needed, err := c.needsAtBoot(ctx, verb, now.id, nil)
	if err == nil && needed {
		err = fmt.Errorf("%s is not %sd after systemctl %[2]s (see systemctl status %[1]s)", c.unit, verb)
	}
	return err
}

// fileState is what systemctl is-enabled says. Unlike UnitFileState, that is never cached, and covers init scripts.
func (c *change) fileState(ctx context.Context, unit string) (string, error) {
	result, err := askSystemd(ctx, c.host, "is-enabled", unit)
	if words := strings.Fields(result.Stdout); len(words) > 0 {
		return words[len(words)-1], err
	}
	return "not-found", err
}

// needsAtBoot reports whether systemctl enable or disable would change anything. seen are the units that led to this one.
func (c *change) needsAtBoot(ctx context.Context, verb, unit string, seen []string) (bool, error) {
	file, err := c.fileState(ctx, unit)
	switch {
	case err != nil:
		return false, err
	case file == "enabled":
		return verb == "disable", nil
	case file == "disabled" || file == "enabled-runtime" || strings.HasPrefix(file, "linked"):
		return verb == "enable", nil
	case file != "indirect": // systemctl says best what keeps the rule's own unit from being enabled.
		return verb == "enable" && seen == nil, nil
	}
	// Either it has a link under a name that it does not ask for, or it only passes the verb on to other units.
	text, err := askSystemd(ctx, c.host, "cat", unit)
	linked, also := readInstall(text.Stdout, unit)
	if err != nil || linked || len(also) == 0 {
		return linked || verb == "disable", err
	}
	seen = append(seen, unit)
	for _, other := range also {
		if slices.Contains(seen, other) {
			continue
		}
		if needed, err := c.needsAtBoot(ctx, verb, other, seen); needed || err != nil {
			return needed, err
		}
	}
	return false, nil
}

// readInstall reports whether a unit's files ask for links to the unit itself, and returns the units of Also=.
func readInstall(text, unit string) (linked bool, also []string) {
	name := unit[:max(0, strings.LastIndexByte(unit, '.'))]
	prefix, instance, _ := strings.Cut(name, "@")
	specifiers := strings.NewReplacer("%n", unit, "%N", name, "%p", prefix, "%i", instance)
	section := ""
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		key, value, _ := strings.Cut(line, "=")
		switch key = strings.TrimSpace(key); {
		case strings.HasPrefix(key, "["):
			section = key
		case section != "[Install]":
		case key == "Also":
			also = append(also, strings.Fields(specifiers.Replace(value))...)
		case slices.Contains([]string{"WantedBy", "RequiredBy", "UpheldBy", "Alias"}, key):
			linked = strings.TrimSpace(value) != ""
		}
	}
	return linked, also
}

// reportFixedAtBoot is for a unit that systemctl can neither enable nor disable: it starts if another unit wants it.
// As in systemctl, that is an error for one that a generator or a program made, and only a warning for a static one.
func (c *change) reportFixedAtBoot(verb, file string, now unitState) error {
	var problem string
	switch {
	case verb == "enable" && len(now.wantedBy)+len(now.triggers) == 0:
		problem = fmt.Sprintf("it is %s, so it cannot be enabled, and no other unit starts it; add an [Install] section with WantedBy=", file)
	case verb == "disable" && len(now.wantedBy) > 0:
		problem = fmt.Sprintf("it is %s, so it cannot be disabled, and %s starts it; run systemctl mask to prevent that", file, now.wantedBy[0])
	default:
		return nil
	}
	if file != "static" {
		return fmt.Errorf("%s: %s", c.unit, problem)
	}
	c.host.Submit(plan.Step{Object: c.unit, Wrong: problem})
	return nil
}
