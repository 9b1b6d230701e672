package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"homeostat/datasets"
	"homeostat/internal/cli"
)

// readFlags are the flags of every command that reads history files.
type readFlags struct {
	options  datasets.ReadOptions
	timezone string
}

func addReadFlags(cmd *cobra.Command) *readFlags {
	f, flags := &readFlags{}, cmd.Flags()
	flags.StringVar(&f.timezone, "timezone", "", "`zone` of times that name none, such as Europe/Oslo (default: local)")
	f.addSpelling(cmd)
	flags.StringArrayVar(&f.options.SeriesColumns, "series-column", nil, "`name` of a column that tells the series apart; repeatable")
	flags.StringArrayVar(&f.options.Select, "series", nil, "read only the series of this `name`; * matches anything; repeatable")
	flags.StringArrayVar(&f.options.Counters, "counter", nil, "turn the series of this `name` into a rate per second; * matches anything; repeatable")
	return f
}

// addSpelling adds the flags that settle what a file leaves ambiguous.
func (f *readFlags) addSpelling(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.options.DateOrder, "date-order", "", "`order` of dates such as 01/02/2024: dmy, mdy or ymd")
	flags.StringVar(&f.options.Decimal, "decimal", "", "decimal `mark` in numbers such as 1,234: point or comma")
	flags.StringVar(&f.options.TimeColumn, "time-column", "", "`name` of the column that holds the times")
}

// zone is the one that --timezone names, or else the local one.
func (f *readFlags) zone() (*time.Location, error) { return zoneNamed(f.timezone, time.Local) }

func zoneNamed(name string, otherwise *time.Location) (*time.Location, error) {
	if name == "" {
		return otherwise, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, cli.BadInput(fmt.Errorf("--timezone: no zone is called %q; give a name such as Europe/Oslo or UTC", name))
	}
	return zone, nil
}

// read reads the file at path, or standard input for "-". Progress may be nil. Errors name the file.
func (f *readFlags) read(cmd *cobra.Command, path string, progress func(bytesRead int64)) (datasets.File, error) {
	zone, err := f.zone()
	if err != nil {
		return datasets.File{}, err
	}
	options := f.options
	options.Zone, options.Progress = zone, progress
	source, sadfInput := cmd.InOrStdin(), "FILE"
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return datasets.File{}, cli.BadInput(err)
		}
		defer opened.Close()
		source, sadfInput = opened, path
	} else if cli.IsTerminal(os.Stdin) {
		cli.Warnf(cmd, "reading from the terminal; end with Ctrl-D, or give a file")
	}
	if os.Getenv("GOGC") == "" {
		// Samples hold no pointers, so collecting often costs little. By default the heap would double first.
		debug.SetGCPercent(20)
	}
	file, err := datasets.Read(source, options)
	if errors.Is(err, datasets.ErrBinarySysstat) {
		err = fmt.Errorf("%w; convert it with: %s", err, datasets.SadfCommand(sadfInput))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return file, cli.BadInput(fmt.Errorf("%s: %w", inputName(path), err))
	}
	return file, nil
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
