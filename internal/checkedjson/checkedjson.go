// Package checkedjson ends a JSON object with a checksum, since most flipped bits leave JSON valid.
//
// The last member is "crc32": the CRC-32 (IEEE) of all bytes before its comma, in eight hex digits.
// An object without that member is read unchecked, so a file can be written or edited by hand.
package checkedjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	member      = `,"crc32":"`
	endingBytes = len(member + `01234567"}`)
)

// errChecksum is returned for an object that has changed since it was written.
var errChecksum = errors.New("its checksum is wrong")

// Marshal encodes a value that is an object with at least one member.
func Marshal(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(data, []byte(`{"`)) {
		return nil, fmt.Errorf("a %T has no members to put a checksum after", v)
	}
	return seal(data), nil
}

// MarshalLine is Marshal for a line of a log, which people search: it leaves <, > and & as they are.
func MarshalLine(v any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return append(seal(bytes.TrimSpace(line.Bytes())), '\n'), nil
}

func seal(object []byte) []byte {
	body := object[:len(object)-1]
	return append(body, ending(body)...)
}

// Unmarshal leaves v alone if the checksum is wrong, so that damage cannot pass for a newer version.
func Unmarshal(data []byte, v any) error {
	data = bytes.TrimRight(data, "\r\n")
	if end := len(data) - endingBytes; end > 0 && bytes.HasPrefix(data[end:], []byte(member)) && string(data[end:]) != ending(data[:end]) {
		return errChecksum
	}
	return json.Unmarshal(data, v)
}

func ending(body []byte) string { return fmt.Sprintf(`%s%08x"}`, member, crc32.ChecksumIEEE(body)) }
