package main

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"homeostat/envd"
	"homeostat/graph"
	"homeostat/internal/state/atomicfile"
)

// writerVariable makes `envd graph` save the files that come on its standard input. It is no flag,
// because sudo passes flags on: leave to draw as root must not be leave to write any file.
const writerVariable = "HOMEOSTAT_GRAPH_WRITER"

// openFolder returns a way to save files in a folder, and a function to call after the last.
//
// With the daemon down, root becomes the daemon's user to read history, and that user may not write
// where root asked. So root first starts a copy of itself to do the writing.
func openFolder(folder string) (save func(graph.File) error, finish func() error, err error) {
	if os.Geteuid() != 0 {
		return saverIn(folder), func() error { return nil }, nil
	}
	var complaint strings.Builder
	writer := exec.Command(envd.Program(), "graph", "--out="+folder)
	writer.Env, writer.Stderr = append(os.Environ(), writerVariable+"=1"), &complaint
	pipe, err := writer.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	files := gob.NewEncoder(pipe)
	return func(file graph.File) error { return files.Encode(file) }, func() error {
		err := cmp.Or(pipe.Close(), writer.Wait())
		if _, reason, found := strings.Cut(strings.TrimSpace(complaint.String()), ": "); err != nil && found {
			return errors.New(reason)
		}
		return err
	}, writer.Start()
}

func receiveFiles(source io.Reader, folder string) error {
	for files, save := gob.NewDecoder(source), saverIn(folder); ; {
		var file graph.File
		if err := files.Decode(&file); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := save(file); err != nil {
			return err
		}
	}
}

// saverIn replaces each file whole, since a web server may be showing the folder.
func saverIn(folder string) func(graph.File) error {
	allowed := allowedByUmask()
	return func(file graph.File) error {
		err := makeFolders(filepath.Clean(folder), allowed)
		if err == nil {
			err = atomicfile.Replace(filepath.Join(folder, filepath.Base(file.Name)), file.Data, allowed&0o666)
		}
		if err != nil {
			return fmt.Errorf("cannot write in %s: %w; choose another folder with --out", folder, err)
		}
		return nil
	}
}

// makeFolders is os.MkdirAll, except that root is not led astray by another user's link.
func makeFolders(path string, mode fs.FileMode) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := makeFolders(filepath.Dir(path), mode); err != nil {
		return err
	}
	return atomicfile.Mkdir(path, mode)
}

// allowedByUmask changes the umask for a moment, so call it while nothing else makes files.
func allowedByUmask() fs.FileMode {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return fs.ModePerm &^ fs.FileMode(mask)
}
