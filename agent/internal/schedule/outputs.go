package schedule

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statedir"
)

const (
	maxOutputs      = 1000
	maxOutputsBytes = 64 << 20
	outputName      = "2006-01-02T150405.000000Z.txt"
)

func outputsFolder(dirs statedir.Dirs) (string, error) {
	if err := dirs.MakeForAgent(); err != nil {
		return "", err
	}
	folder := filepath.Join(dirs.Agent, "outputs")
	return folder, atomicfile.Mkdir(folder, 0o700)
}

// keepOutput stores a run's output, after removing the oldest ones beyond the limits.
func keepOutput(dirs statedir.Dirs, began time.Time, output string) (path string, err error) {
	folder, err := outputsFolder(dirs)
	if err != nil {
		return "", err
	}
	pruned := prune(folder, maxOutputs-1, maxOutputsBytes-int64(len(output)))
	path = filepath.Join(folder, began.UTC().Format(outputName))
	if err := atomicfile.Replace(path, []byte(output), 0o600); err != nil {
		return "", err
	}
	return path, pruned
}

func prune(folder string, count int, bytes int64) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range slices.Backward(entries) {
		if _, notOurs := time.Parse(outputName, entry.Name()); notOurs != nil {
			continue
		}
		if info, gone := entry.Info(); gone == nil {
			count, bytes = count-1, bytes-info.Size()
		}
		if count >= 0 && bytes >= 0 {
			continue
		}
		if failed := os.Remove(filepath.Join(folder, entry.Name())); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
