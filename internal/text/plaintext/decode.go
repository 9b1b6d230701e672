package plaintext

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader streams a user's text as UTF-8 with "\n" line ends. It reads UTF-8, or UTF-16 by its
// byte-order mark, with LF, CRLF or CR line ends. Other bytes pass unchanged.
func NewReader(source io.Reader) io.Reader {
	return transform.NewReader(Decode(source), &lineEnds{})
}

// Decode is NewReader for formats in which a quoted CR is data: it leaves line ends as they are.
func Decode(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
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
