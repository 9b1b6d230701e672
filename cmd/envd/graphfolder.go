package main

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"homeostat/graph"
)

// receiveFlag makes `envd graph` save the files that come on its standard input.
const receiveFlag = "receive-files"

// openFolder returns a way to save files in a folder, and a function to call after the last.
//
// With the daemon down, root becomes the daemon's user to read history, and that user may not write
// where root asked. So root first starts a copy of itself to do the writing.
func openFolder(folder string) (save func(graph.File) error, finish func() error, err error) {
	if os.Geteuid() != 0 {
		return func(file graph.File) error { return saveFile(folder, file) }, func() error { return nil }, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	var complaint strings.Builder
	writer := exec.Command(self, "graph", "--"+receiveFlag, "--out="+folder)
	writer.Stderr = &complaint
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
	for files := gob.NewDecoder(source); ; {
		var file graph.File
		if err := files.Decode(&file); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := saveFile(folder, file); err != nil {
			return err
		}
	}
}

// saveFile replaces a file whole, since a web server may be showing the folder.
func saveFile(folder string, file graph.File) error {
	err := os.MkdirAll(folder, 0o777)
	if err == nil {
		err = renameio.WriteFile(filepath.Join(folder, filepath.Base(file.Name)), file.Data, 0o666, renameio.WithTempDir(folder))
	}
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w; choose another folder with --out", folder, err)
	}
	return nil
}
