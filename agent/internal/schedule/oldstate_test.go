package schedule

import (
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/oldstate"
)

func TestOldStateKeepsWaitingMail(t *testing.T) {
	oldstate.Each(t, oldstate.Web, func(t *testing.T, old oldstate.State) {
		s := &Scheduler{Config: Config{Policy: "/run/site/web/scheduled.cf"}}
		p := mailer{dirs: old.Dirs, name: s.fileName(".json")}
		require.NoError(t, p.update(func(box *outbox, _ func()) error {
			require.Len(t, box.Messages, 1)
			require.Equal(t, "the scheduled policy ran\n", box.Messages[0].Text)
			require.NotEmpty(t, box.Last)
			return nil
		}))
	})
}
