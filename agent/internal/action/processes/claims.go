package processes

import (
	"syscall"

	"homeostat/agent/internal/analysis/claim"
)

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	c := claim.Claim{Kind: claim.Setting, Object: "the process " + a.name}
	switch {
	case a.restart != nil && a.mode != "warn":
		c.Value, c.Does = "running", "starts %s"
	case a.mode == "signal" && (a.signal == syscall.SIGTERM || a.signal == syscall.SIGKILL) && len(a.selector.include)+len(a.selector.exclude)+len(a.selector.filters) == 0:
		c.Value, c.Does = "ended", "ends %s"
	default:
		return nil
	}
	return []claim.Claim{c}
}
