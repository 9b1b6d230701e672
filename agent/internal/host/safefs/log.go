package safefs

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// Log is what a log holds, apart from what rotation under a writer leaves at its start: a hole, or a blank line.
type Log struct {
	// Start is the offset of its content, and Bytes the length of that.
	Start, Bytes int64
	// Binary is true for content that is no text. Zeros at its start may be part of it, so its Start is 0.
	Binary bool
	// Hole is how many bytes at its start take no room on the disk.
	Hole int64
}

// Log examines a plain file.
func (e Entry) Log() (Log, error) {
	file, err := e.OpenFile()
	if err != nil {
		return Log{}, err
	}
	defer file.Close()
	return ExamineLog(file)
}

// ExamineLog is Log for an open file, whose offset it moves.
func ExamineLog(file *os.File) (Log, error) {
	const sniffBytes = 64
	info, err := file.Stat()
	if err != nil {
		return Log{}, err
	}
	block := make([]byte, 64<<10)
	hole := skipHole(file)
	for at := hole; at < info.Size(); {
		n, err := file.ReadAt(block, at)
		if n == 0 && errors.Is(err, io.EOF) {
			break
		} else if n == 0 {
			return Log{}, err
		}
		text := bytes.TrimLeft(block[:n], "\x00")
		if at += int64(n - len(text)); string(text) == "\n" && at+1 == info.Size() {
			break
		} else if len(text) == 0 {
			continue
		}
		log := Log{Start: at, Bytes: info.Size() - at, Hole: hole}
		if log.Binary = bytes.IndexByte(text[:min(len(text), sniffBytes)], 0) >= 0; log.Binary {
			log.Start = 0
		}
		return log, nil
	}
	return Log{Start: info.Size()}, nil
}
