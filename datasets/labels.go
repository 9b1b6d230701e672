package datasets

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"time"
)

// labelled is a file to score. Its labels are in a column, or else are NAB's windows.
type labelled struct {
	path    string
	isNAB   bool
	windows [][2]string
}

const nabLabels = "labels/combined_windows.json"

var (
	tableFile   = regexp.MustCompile(`(?i)^[^.].*\.[ct]sv(\.gz)?$`)
	labelColumn = regexp.MustCompile(`(?i)(^|/)(label|anomaly|is_anomaly)$`)
)

func findLabelled(folder fs.FS) ([]labelled, error) {
	files, err := findNAB(folder)
	if errors.Is(err, fs.ErrNotExist) {
		err = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && tableFile.MatchString(entry.Name()) {
				files = append(files, labelled{path: path})
			}
			return err
		})
	}
	if err == nil && len(files) == 0 {
		err = errors.New("no .csv or .csv.gz files here, and no " + nabLabels)
	}
	return files, err
}

func findNAB(folder fs.FS) ([]labelled, error) {
	text, err := fs.ReadFile(folder, nabLabels)
	if err != nil {
		return nil, err
	}
	var windows map[string][][2]string
	if err := json.Unmarshal(text, &windows); err != nil {
		return nil, fmt.Errorf("%s: %w", nabLabels, err)
	}
	var files []labelled
	for _, name := range slices.Sorted(maps.Keys(windows)) {
		files = append(files, labelled{"data/" + name, true, windows[name]})
	}
	return files, nil
}

// load returns the series, and their labels. Those of a NAB file are made from its windows.
func (l labelled) load(folder fs.FS, opts ReadOptions, note func(path, text string)) (values []Series, labels Series, _ error) {
	source, err := folder.Open(l.path)
	if err != nil {
		return nil, labels, err
	}
	defer source.Close()
	if l.isNAB {
		opts.Zone = time.UTC // As its windows are read.
	}
	// NAB scores by rows, and some of its files repeat a time.
	file, err := read(source, opts, l.isNAB)
	if err != nil {
		return nil, labels, err
	}
	for _, text := range file.Notes {
		note(l.path, text)
	}
	isLabel := func(s Series) bool { return labelColumn.MatchString(s.Name) }
	if values = slices.DeleteFunc(slices.Clone(file.Series), isLabel); len(values) == 0 {
		return nil, labels, errors.New("no series besides the labels; give each file a time, a value and a label")
	}
	if l.isNAB {
		labels = Series{Times: values[0].Times, Values: make([]float64, len(values[0].Times))}
		return values, labels, l.markWindows(labels)
	}
	at := slices.IndexFunc(file.Series, isLabel)
	if at < 0 {
		return nil, labels, errors.New("no labels; add a column called label, with 0 for a normal sample and 1 in an incident")
	}
	return values, file.Series[at], nil
}

func (l labelled) markWindows(labels Series) error {
	for number, window := range l.windows {
		from, errFrom := time.Parse(time.DateTime, window[0])
		to, errTo := time.Parse(time.DateTime, window[1])
		if err := errors.Join(errFrom, errTo); err != nil {
			return fmt.Errorf("%s: %w", nabLabels, err)
		}
		for i, milli := range labels.Times {
			if from.UnixMilli() <= milli && milli <= to.UnixMilli() {
				labels.Values[i] = float64(number + 1)
			}
		}
	}
	return nil
}
