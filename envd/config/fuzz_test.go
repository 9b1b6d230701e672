package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	f.Add("interval = '5s'\nretention = '2w'\nlisten = '127.0.0.1:1'\ntimezone = 'UTC'\nholidays = [2026-12-25]\n[ports]\nweb = 80\n")
	f.Add("[observable.'disk_*']\nlimit_above = 9\ndirection = 'high'\n[[measure]]\nname = 'a'\nfile = '/a'\nmatch = '(.)'\n[webhook]\nurl = 'http://127.0.0.1/'\n")
	f.Add("[mail]\nto = ['a@example.org']\n[[silence]]\nwhen = 'Sunday.Hr02'\n[packets]\n")
	f.Add("[[scrape]]\nname = 'app'\nurl = 'http://127.0.0.1:1/metrics'\nmetrics = ['a*']\n[[measure]]\nname = 'p'\ntcp = '127.0.0.1:1'\n")
	f.Add("[[notify]]\nurl = 'ntfy://127.0.0.1/topic'\n[[notify]]\ncommand = ['/bin/true']\n[observable.cpu]\nrunbook = 'Look'\n")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("envd.toml", []byte(text))
		if err != nil {
			require.Contains(t, err.Error(), "envd.toml")
			return
		}
		require.NoError(t, checkInterval(c.Interval))
		require.GreaterOrEqual(t, c.Retention, day)
	})
}
