package lock

import (
	"crypto/sha256"
	"time"

	"golang.org/x/sys/unix"
)

// Revise notes that an edition of a policy is about to run, and returns when that policy last changed from
// one edition to another: now, if this is such a change, and zero if none is known. Both names are any text.
func (t *Table) Revise(policy, edition string) (time.Time, error) {
	if t.file == nil {
		return time.Time{}, nil
	}
	k, now := keyOf("policy "+policy), t.Now()
	if !t.DryRun {
		if err := t.await(k.position(), unix.F_WRLCK); err != nil {
			return time.Time{}, err
		}
		defer t.drop(k) //nolint:errcheck // Closing the file unlocks it too.
	}
	r, err := t.read(k)
	if err != nil {
		return time.Time{}, err
	}
	sum := sha256.Sum256([]byte(edition))
	digest := [len(r.edition)]byte(sum[:])
	// A change that is dated in the future would lift every lock until then.
	if r.finished != 0 && r.edition != digest || r.revised > now.UnixNano() {
		r.revised = now.UnixNano()
	}
	if !t.DryRun {
		r.edition, r.finished, r.keepDays = digest, now.UnixNano(), keepDays(365*day)
		t.write(r)
	}
	if r.revised == 0 {
		return time.Time{}, nil
	}
	return time.Unix(0, r.revised), nil
}
