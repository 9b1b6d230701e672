package copying

import (
	"bytes"
	"context"
	"errors"
	"io"

	"homeostat/agent/internal/host/safefs"
)

const compareBlockBytes = 64 << 10

// mayBeStale is false if the times alone say that a copy is to be left alone. Equal times show nothing, since
// two writes may fall within one tick of the clock.
func mayBeStale(comparison string, from, to safefs.Info) bool {
	if from.Mtime.IsZero() { // A hub's revision has no times.
		return true
	}
	switch comparison {
	case "mtime":
		return !to.Mtime.After(from.Mtime)
	case "ctime":
		return !to.Ctime.After(from.Ctime) || !to.Mtime.After(from.Mtime)
	}
	return true
}

// sameContent does not trust a source's size of 0, which is what the files of /proc report.
func sameContent(ctx context.Context, o original, at safefs.Entry) (bool, error) {
	if remote, ok := o.content.(*remoteFile); ok {
		return remote.sameAs(ctx, at)
	}
	if o.Size != at.Size && o.Size != 0 {
		return false, nil
	}
	from, err := o.content.Open()
	if err != nil {
		return false, err
	}
	defer from.Close()
	to, err := at.Open()
	if err != nil {
		return false, err
	}
	defer to.Close()

	size := min(at.Size+1, compareBlockBytes)
	ours, theirs := make([]byte, size), make([]byte, size)
	for ctx.Err() == nil {
		n, fromErr := fill(from, theirs)
		m, toErr := fill(to, ours)
		if err := errors.Join(fromErr, toErr); err != nil || !bytes.Equal(theirs[:n], ours[:m]) {
			return false, err
		}
		if n < len(theirs) {
			return true, nil
		}
	}
	return false, ctx.Err()
}

// fill reads less than a whole block only at the end.
func fill(r io.Reader, block []byte) (int, error) {
	n, err := io.ReadFull(r, block)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return n, err
}
