package plaintext

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader streams a user's text as UTF-8 with "\n" line ends, however it was saved: with a
// byte-order mark, as UTF-16 with or without one, or with CRLF or CR line ends. Other bytes pass
// unchanged. It waits for the first two bytes of source before it returns.
func NewReader(source io.Reader) io.Reader {
	return transform.NewReader(Decode(source), &lineEnds{})
}

// Decode is NewReader for formats in which a quoted CR is data: it leaves line ends as they are.
func Decode(source io.Reader) io.Reader {
	buffered := bufio.NewReader(source)
	var unmarked transform.Transformer = transform.Nop
	// Text hardly ever holds a zero byte, but in UTF-16 every ASCII character has one.
	switch start, err := buffered.Peek(2); {
	case err != nil:
		return io.MultiReader(bytes.NewReader(start), failedReader{err})
	case start[0] != 0 && start[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case start[0] == 0 && start[1] != 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(buffered, unicode.BOMOverride(unmarked))
}

// ReadFile returns a whole file as NewReader decodes it, and refuses text over limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(NewReader(file), limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", path, limit)
	}
	return text, nil
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// lineEnds turns CRLF and a lone CR into LF.
type lineEnds struct{ afterCR bool }

func (l *lineEnds) Reset() { l.afterCR = false }

func (l *lineEnds) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for _, b := range src {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		read++
		endOfCRLF := l.afterCR && b == '\n'
		if l.afterCR = b == '\r'; l.afterCR {
			b = '\n'
		}
		if !endOfCRLF {
			dst[written] = b
			written++
		}
	}
	return written, read, nil
}
