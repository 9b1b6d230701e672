package statefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"homeostat/internal/state/atomicfile"
)

// File holds one T, which is a struct.
type File[T any] struct {
	Path     string
	Version  int
	MaxBytes int64
	// Public lets everyone read the file, and not only its owner.
	Public bool
	// Trust, if set, can refuse a file before it is read.
	Trust func(fs.FileInfo) error
}

// Read returns the content. If there is no file, the error matches fs.ErrNotExist.
func (f File[T]) Read() (content T, err error) {
	file, err := Open(f.Path, os.O_RDONLY)
	if err != nil {
		return content, err
	}
	defer file.Close()
	return f.ReadOpened(file)
}

// ReadOpened is Read for a file that the caller has opened.
func (f File[T]) ReadOpened(file *os.File) (content T, err error) {
	info, err := file.Stat()
	if err == nil && f.Trust != nil {
		err = f.Trust(info)
	}
	if err != nil {
		return content, fmt.Errorf("%s: %w", f.Path, err)
	}
	if info.Size() > f.MaxBytes {
		return content, fmt.Errorf("%s is %w: it is over the limit of %d bytes", f.Path, ErrDamaged, f.MaxBytes)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return content, fmt.Errorf("%s: %w", f.Path, err)
	}
	if _, err = Unmarshal(data, f.Version, &content); err != nil {
		var none T
		return none, fmt.Errorf("%s is %w", f.Path, err)
	}
	return content, nil
}

// Write replaces the content, in a folder that must exist. Once it returns, the content survives a power cut.
func (f File[T]) Write(content T) error { return f.write(content, atomicfile.Write) }

// Replace is Write without waiting for the disk.
func (f File[T]) Replace(content T) error { return f.write(content, atomicfile.Replace) }

func (f File[T]) write(content T, replace func(string, []byte, fs.FileMode) error) error {
	data, err := Marshal(f.Version, content)
	if err != nil {
		return fmt.Errorf("encode %s: %w", f.Path, err)
	}
	if int64(len(data)) > f.MaxBytes {
		return fmt.Errorf("%s would pass its limit of %d bytes", f.Path, f.MaxBytes)
	}
	if f.Public {
		return replace(f.Path, data, 0o644)
	}
	return replace(f.Path, data, 0o600)
}

// Open opens a plain file. It follows no link and waits on no pipe, since root may be reading in
// another user's folder, and it writes to no file that has a second name.
func Open(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
	if errors.Is(err, syscall.ELOOP) {
		return nil, fmt.Errorf("%s is a link, and not a plain file; remove it", path)
	} else if err != nil {
		return nil, err
	}
	var stat syscall.Stat_t
	err = syscall.Fstat(int(file.Fd()), &stat)
	if err == nil && (stat.Mode&syscall.S_IFMT != syscall.S_IFREG || flag != os.O_RDONLY && stat.Nlink > 1) {
		err = fmt.Errorf("%s is not a plain file with one name; remove it", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
