package examples_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func keepSSHSafe(t *testing.T, h host) {
	const match = "Match User git\n  MaxAuthTries 1\n"
	h.write("etc/ssh/sshd_config", "# Ours\nPermitRootLogin\tyes\nPermitEmptyPasswords yes\n"+match, 0)
	h.write("usr/sbin/sshd", "#!/bin/sh\ncat \"$3\" >>\"$HOME/judged\"\n", 0)
	assert.Contains(t, h.run(), "has changed")
	assert.Regexp(t, "^# Ours\nPermitRootLogin\tprohibit-password\n# BEGIN.*\nMaxAuthTries 3\n# END.*\n"+match+"$", h.read("etc/ssh/sshd_config"))
	assert.Empty(t, h.run())
	assert.Equal(t, h.read("etc/ssh/sshd_config"), h.read("judged"))
}
