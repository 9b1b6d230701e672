// Package statefile reads and writes the JSON that both programs store: versioned, checksummed,
// bounded in size, and replaced atomically.
//
// An object's first member is "version". Its last is "crc32": the CRC-32 (IEEE) of all bytes before
// that member's comma, in eight hex digits, since most flipped bits leave JSON valid. An object
// without it is read unchecked, so a file can be written or edited by hand.
package statefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
)

var (
	// ErrDamaged matches what cannot be understood. Writing replaces it.
	ErrDamaged = errors.New("damaged")
	// ErrNewer matches what is in a later format. Damage cannot pass for it.
	ErrNewer = errors.New("from a newer release")
)

const (
	versionMember  = `{"version":`
	checksumMember = `,"crc32":"`
	checksumBytes  = len(checksumMember + `01234567"}`)
)

// Marshal encodes a struct as one line. It leaves <, > and & as they are, for people who search logs.
func Marshal(version int, v any) ([]byte, error) {
	line := bytes.NewBufferString(versionMember + strconv.Itoa(version))
	start := line.Len()
	encoder := json.NewEncoder(line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	body := bytes.TrimSuffix(line.Bytes(), []byte("}\n"))
	if body[start] != '{' {
		return nil, fmt.Errorf("a %T is not encoded as an object", v)
	}
	if body[start] = ','; len(body) == start+1 {
		body = body[:start]
	}
	if more, ok := v.(memberAppender); ok {
		body = more.AppendMembers(body)
	}
	return append(append(body, checksum(body)...), '\n'), nil
}

// memberAppender is a struct that encodes some members itself, for speed. It puts a comma before each.
type memberAppender interface{ AppendMembers(object []byte) []byte }

func checksum(body []byte) string {
	return fmt.Sprintf(`%s%08x"}`, checksumMember, crc32.ChecksumIEEE(body))
}

// Unmarshal decodes what Marshal wrote with a version from 1 to newest, and returns that version.
// Its errors match ErrDamaged or ErrNewer, and complete the sentence "the file is".
func Unmarshal(data []byte, newest int, v any) (version int, err error) {
	data = bytes.TrimRight(data, "\r\n")
	if end := len(data) - checksumBytes; end > 0 && bytes.HasPrefix(data[end:], []byte(checksumMember)) && string(data[end:]) != checksum(data[:end]) {
		return 0, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	version = versionOf(data)
	if version > newest && json.Valid(data) {
		return version, fmt.Errorf("%w, in format %d where this one reads %d; upgrade, or remove it", ErrNewer, version, newest)
	}
	if err = json.Unmarshal(data, v); err == nil && version < 1 {
		err = errors.New("it has no version")
	}
	if err != nil {
		return version, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return version, nil
}

// versionOf reads no further than the member, which comes first unless a person has moved it. It returns 0 if there is none.
func versionOf(data []byte) (version int) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return 0
	}
	for {
		key, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return 0
		}
		if key == "version" {
			version, _ = strconv.Atoi(string(value))
			return version
		}
	}
}
