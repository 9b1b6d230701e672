package datasets

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"homeostat/internal/text/plaintext"
)

// binaryFormats are known by their first bytes, and have a better answer than "not text".
var binaryFormats = []struct {
	magic string
	err   error
}{
	{"\x96\xd5", ErrBinarySysstat},
	{"\xd5\x96", ErrBinarySysstat},
	{"RRD\x00", errors.New("this is a binary RRD file; convert it with: rrdtool fetch FILE AVERAGE --start -8w")},
	{"PK\x03\x04", errors.New("this is a zip archive or a workbook; unpack it, or save the sheet as CSV")},
	{"\xd0\xcf\x11\xe0", errors.New("this is a workbook; save the sheet as CSV")},
	{"\xfd7zXZ", errors.New("this is packed with xz; unpack it with: xz -dk FILE")},
	{"\x28\xb5\x2f\xfd", errors.New("this is packed with zstd; unpack it with: zstd -d FILE")},
	{"BZh9", errors.New("this is packed with bzip2; unpack it with: bzip2 -dk FILE")},
}

// openText unpacks gzip and decodes the text, however it was saved.
func openText(r io.Reader, progress func(int64)) (*bufio.Reader, error) {
	text := buffer(&watched{source: r, progress: progress})
	if bytes.HasPrefix(peek(text, 2), []byte("\x1f\x8b")) {
		unpacked, err := gzip.NewReader(text)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip: %w", err)
		}
		text = buffer(&watched{source: unpacked, about: "damaged gzip: "})
	}
	start := peek(text, 8)
	for _, format := range binaryFormats {
		if bytes.HasPrefix(start, []byte(format.magic)) {
			return nil, format.err
		}
	}
	text = buffer(plaintext.Decode(text))
	if bytes.IndexByte(peek(text, 512), 0) >= 0 {
		return nil, errors.New("this is not UTF-8 text, or UTF-16 with a byte-order mark; give CSV, sadf -d, rrdtool fetch or xport, or JSON from Prometheus or Graphite")
	}
	return text, nil
}

func buffer(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, 64<<10) }

// peek drops an error, which a watched reader gives again at the next read.
func peek(r *bufio.Reader, n int) []byte {
	start, _ := r.Peek(n)
	return start
}

// watched reports progress, and repeats its first error.
type watched struct {
	source   io.Reader
	progress func(int64)
	about    string // What to say before an error.
	total    int64
	err      error
}

func (w *watched) Read(p []byte) (n int, _ error) {
	if w.err != nil {
		return 0, w.err
	}
	n, w.err = w.source.Read(p)
	if w.err != nil && !errors.Is(w.err, io.EOF) {
		w.err = fmt.Errorf("%s%w", w.about, w.err)
	}
	if w.total += int64(n); w.progress != nil {
		w.progress(w.total)
	}
	return n, w.err
}
