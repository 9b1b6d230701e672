package services

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

// FuzzSystemdOutput takes what systemctl show and systemctl cat print. A limit that is read must be one that can be restored.
func FuzzSystemdOutput(f *testing.F) {
	f.Add("Id=a.service\nActiveState=active\nNRestarts=2\nActiveEnterTimestampMonotonic=5\n")
	f.Add("CPUQuotaPerSecUSec=1min 4s\nMemoryHigh=infinity\nIOReadBandwidthMax=/dev/vda 1000\n")
	f.Add("[Install]\nWantedBy=multi-user.target\nAlso=%p.socket \\\n b.timer\n")
	f.Fuzz(func(t *testing.T, output string) {
		host := &rule.Host{Query: func(context.Context, command.Spec) (command.Result, error) {
			return command.Result{Stdout: output}, nil
		}}
		if state, err := observe(t.Context(), host, "a.service"); err == nil {
			require.False(t, state.running() && state.stopped())
		}
		_, also := readInstall(output, "a@b.service")
		require.NotContains(t, also, "")
		for _, property := range []string{cpuQuota, "MemoryHigh", "IOReadBandwidthMax"} {
			limits, _ := limit{property: property}.present(t.Context(), host, "a.service")
			for _, l := range limits {
				require.Regexp(t, "^"+property+"=[^\n]+$", l.assignment())
			}
		}
	})
}
