package datasets

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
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

// labels are what is known of a file's rows.
type labels struct {
	Series
	// causes holds patterns for the series at fault in each row, if the file names them.
	causes [][]string
}

// load returns the series, and their labels. Those of a NAB file are made from its windows.
func (l labelled) load(folder fs.FS, opts ReadOptions, note func(path, text string)) (values []Series, known labels, _ error) {
	source, err := folder.Open(l.path)
	if err != nil {
		return nil, known, err
	}
	defer source.Close()
	if l.isNAB {
		opts.Zone = time.UTC // As its windows are read.
	}
	table, causes, err := takeCauses(source)
	if err != nil {
		return nil, known, err
	}
	// NAB scores by rows, and some of its files repeat a time.
	file, err := read(table, opts, l.isNAB)
	if err != nil {
		return nil, known, err
	}
	for _, text := range file.Notes {
		note(l.path, text)
	}
	isLabel := func(s Series) bool { return labelColumn.MatchString(s.Name) }
	if values = slices.DeleteFunc(slices.Clone(file.Series), isLabel); len(values) == 0 {
		return nil, known, errors.New("no series besides the labels; give each file a time, a value and a label")
	}
	if l.isNAB {
		known.Series = Series{Times: values[0].Times, Values: make([]float64, len(values[0].Times))}
		return values, known, l.markWindows(known.Series)
	}
	at := slices.IndexFunc(file.Series, isLabel)
	if at < 0 {
		return nil, known, errors.New("no labels; add a column called label, with 0 for a normal sample and 1 in an incident")
	}
	if causes != nil && len(causes) != len(file.Series[at].Times) {
		return nil, known, errors.New("a file with causes needs a label in every row, and each time once, oldest first")
	}
	return values, labels{file.Series[at], causes}, nil
}

// takeCauses takes the column called causes, if there is one, out of a table with commas. It holds
// text, which would be read as the names of series.
func takeCauses(source io.Reader) (rest io.Reader, causes [][]string, _ error) {
	text, err := openText(source, nil)
	if err != nil {
		return nil, nil, err
	}
	first, _, _ := bytes.Cut(peek(text, text.Size()), []byte("\n"))
	header, _ := csv.NewReader(bytes.NewReader(first)).Read() // Any other format has no such column.
	column := slices.Index(header, "causes")
	if column < 0 {
		return text, nil, nil
	}
	var table bytes.Buffer
	in, out := csv.NewReader(text), csv.NewWriter(&table)
	for {
		row, err := in.Read()
		if errors.Is(err, io.EOF) {
			out.Flush()
			return &table, causes[1:], out.Error()
		} else if err != nil {
			return nil, nil, err
		}
		causes = append(causes, strings.Fields(strings.Clone(row[column])))
		_ = out.Write(slices.Delete(row, column, column+1)) // Error reports it.
	}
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
