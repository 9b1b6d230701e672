package services

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"golang.org/x/sys/unix"
)

// files reads the kernel's small files into one buffer, since it is used hundreds of times a sample.
// What it returns is valid until its next use. A file that cannot be read has gone with its cgroup
// or process, or is not kept by this kernel, and reads as nil.
type files struct{ buffer []byte }

func open(path string) int {
	fd, _ := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	return fd
}

func exists(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil
}

func (f *files) space() []byte {
	if f.buffer == nil {
		f.buffer = make([]byte, 16<<10)
	}
	return f.buffer
}

// reread reads an open file from its start, in one call.
func (f *files) reread(fd int) []byte {
	n, err := unix.Pread(fd, f.space(), 0)
	if err != nil {
		return nil
	}
	return f.buffer[:n]
}

// read reads a file that the kernel gives in one piece.
func (f *files) read(path string) []byte {
	fd := open(path)
	if fd < 0 {
		return nil
	}
	defer unix.Close(fd)
	return f.reread(fd)
}

// kept is a file that stays open, since opening one costs several times as much as reading it. The zero value is closed.
type kept struct {
	fd   int
	open bool
}

func (k *kept) close() {
	if k.open {
		_ = unix.Close(k.fd)
	}
	k.open = false
}

// keep is read for a file of a cgroup. That of one which was removed gives an error, and its successor's is opened.
func (f *files) keep(k *kept, hierarchy, cgroup, name string) []byte {
	if k.open {
		if text := f.reread(k.fd); text != nil {
			return text
		}
		k.close()
	}
	if k.fd = open(hierarchy + cgroup + name); k.fd < 0 {
		return nil
	}
	k.open = true
	return f.reread(k.fd)
}

// appendNumbers adds those in a file of any length, one on each line.
func (f *files) appendNumbers(numbers []int32, path string) []int32 {
	fd := open(path)
	if fd < 0 {
		return numbers
	}
	defer unix.Close(fd)
	var number int32
	for {
		n, _ := unix.Read(fd, f.space())
		if n <= 0 {
			return numbers
		}
		for _, c := range f.buffer[:n] {
			if c != '\n' {
				number = 10*number + int32(c-'0')
			} else {
				numbers, number = append(numbers, number), 0
			}
		}
	}
}

// entries yields the name of each entry of an open folder, and whether that is a folder.
func (f *files) entries(fd int) iter.Seq2[[]byte, bool] {
	const lengthAt, typeAt, nameAt = 16, 18, 19 // in struct linux_dirent64
	return func(yield func([]byte, bool) bool) {
		for {
			n, _ := unix.Getdents(fd, f.space())
			if n <= 0 {
				return
			}
			for rest := f.buffer[:n]; len(rest) > 0; {
				entry := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])]
				rest = rest[len(entry):]
				name, _, _ := bytes.Cut(entry[nameAt:], []byte{0})
				if string(name) != "." && string(name) != ".." && !yield(name, entry[typeAt] == unix.DT_DIR) {
					return
				}
			}
		}
	}
}

// folders lists those in a folder.
func (f *files) folders(path string) (names []string) {
	fd := open(path)
	if fd < 0 {
		return nil
	}
	defer unix.Close(fd)
	for name, isFolder := range f.entries(fd) {
		if isFolder {
			names = append(names, string(name))
		}
	}
	return names
}

// number reads the digits that text starts with, after any spaces.
func number(text []byte) (value float64, ok bool) {
	for _, c := range bytes.TrimLeft(text, " ") {
		if c < '0' || c > '9' {
			break
		}
		value, ok = min(10*value+float64(c-'0'), math.MaxUint64), true
	}
	return value, ok
}

// sum adds the numbers that follow these keys, wherever one starts a line or a word.
func sum(text []byte, keys ...string) (total float64, found bool) {
	for _, key := range keys {
		for from := 0; ; from += len(key) {
			at := bytes.Index(text[from:], []byte(key))
			if at < 0 {
				break
			}
			if from += at; from == 0 || text[from-1] == '\n' || text[from-1] == ' ' {
				value, ok := number(text[from+len(key):])
				total, found = total+value, found || ok
			}
		}
	}
	return total, found
}
