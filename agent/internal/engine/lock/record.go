package lock

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"golang.org/x/sys/unix"
)

const (
	recordSize = 64
	day        = 24 * time.Hour
)

// key stands for a rule's name.
type key [16]byte

func keyOf(name string) key {
	sum := sha256.Sum256([]byte(name))
	return key(sum[:len(key{})])
}

// position is the byte that is locked for the rule. It lies far beyond the end of the file.
func (k key) position() int64 { return int64(binary.LittleEndian.Uint64(k[:])>>3 | 1<<61) }

// record is what is remembered of one rule. Records never straddle a disk sector, and each has its
// own checksum, so that they can be rewritten in place.
type record struct {
	key key
	// finished is when the rule last ran to its end, in Unix nanoseconds, or zero.
	finished int64
	// started is when holder took the lock, on the monotonic clock. It means something only while
	// the kernel names the same holder.
	started time.Duration
	holder  uint32
	// keepDays is how long after finished the record is still of use.
	keepDays uint16
	// A policy has a record too. finished is when it last began to run, edition a digest of what it was
	// then, and revised when that last changed, in Unix nanoseconds, or zero.
	edition [8]byte
	revised int64
}

// keepDays leaves a month to spare, in case IfElapsed is raised.
func keepDays(ifElapsed time.Duration) uint16 { return uint16(min(ifElapsed/day+32, math.MaxUint16)) }

func (r record) outdated(now time.Time) bool {
	return now.Sub(time.Unix(0, r.finished)) > time.Duration(r.keepDays)*day
}

func (r record) encode() (data [recordSize]byte) {
	copy(data[:], r.key[:])
	binary.LittleEndian.PutUint64(data[16:], uint64(r.finished))
	binary.LittleEndian.PutUint64(data[24:], uint64(r.started))
	binary.LittleEndian.PutUint32(data[32:], r.holder)
	binary.LittleEndian.PutUint16(data[36:], r.keepDays)
	copy(data[40:], r.edition[:])
	binary.LittleEndian.PutUint64(data[48:], uint64(r.revised))
	seal(data[:])
	return data
}

// seal ends a record or the header with its checksum.
func seal(data []byte) { binary.LittleEndian.PutUint32(data[60:], crc32.ChecksumIEEE(data[:60])) }

func isSealed(data []byte) bool {
	return len(data) >= recordSize && binary.LittleEndian.Uint32(data[60:]) == crc32.ChecksumIEEE(data[:60])
}

func encodeHeader(version int) []byte {
	data := make([]byte, recordSize)
	copy(data, fmt.Sprintf(headerFormat, version))
	seal(data)
	return data
}

// decodeHeader gives zero for damage, which must not pass for a newer version and so stop every rule.
func decodeHeader(data []byte) (version int) {
	if isSealed(data) {
		_, _ = fmt.Sscanf(string(data[:recordSize]), headerFormat, &version)
	}
	return version
}

func decode(data []byte) (r record, intact bool) {
	if !isSealed(data) {
		return record{}, false
	}
	return record{
		key:      key(data[:16]),
		finished: int64(binary.LittleEndian.Uint64(data[16:])),
		started:  time.Duration(binary.LittleEndian.Uint64(data[24:])),
		holder:   binary.LittleEndian.Uint32(data[32:]),
		keepDays: binary.LittleEndian.Uint16(data[36:]),
		edition:  [8]byte(data[40:]),
		revised:  int64(binary.LittleEndian.Uint64(data[48:])),
	}, true
}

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
