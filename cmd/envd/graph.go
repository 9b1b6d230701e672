package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"homeostat/datasets"
	"homeostat/envd/query"
	"homeostat/graph"
	"homeostat/internal/cli"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/text/plaintext"
)

func graphCommand(stateDir *string) *cobra.Command {
	var options query.GraphOptions
	var out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "graph [OBSERVABLE...]",
		Short: "Draw what is normal, and what happened",
		Long: `Draw what is normal, and what happened, whether or not the daemon is running.

  X-week          the normal week with its bands, and this week over it
  X-distribution  the scatter about the mean, with its entropy
  X-history       the last seven days against their band, incidents marked
  X-heatmap       weeks against time of week
  overview        the whole host on one sheet

With no observable named it draws the overview, and every observable that has ever changed.
--format dat writes cfenvgraph's columns for gnuplot instead.`,
		Example: `  envd graph cpu www_in
  envd graph --kind overview --out .
  envd graph loadavg --kind history --from yesterday --format svg`,
	}
	archive, period, flags := addArchiveFlags(cmd, stateDir), addRangeFlags(cmd), cmd.Flags()
	flags.StringVar(&out, "out", "graphs", "`folder` to write in; files of the same names are replaced")
	flags.StringVar(&options.Format, "format", "png", "png, svg or dat")
	flags.StringSliceVar(&options.Kinds, "kind", nil, "draw only these `kinds`: week, distribution, history, heatmap, overview")
	cli.Choices(cmd, "format", "png", "svg", "dat")
	cli.Choices(cmd, "kind", "week", "distribution", "history", "heatmap", "overview")
	flags.BoolVar(&asJSON, "json", false, "list the files as JSON")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if os.Getenv(writerVariable) != "" {
			return receiveFiles(cmd.InOrStdin(), out)
		}
		options.Names, options.Within = names, period.within()
		options.Host, _ = os.Hostname() // A picture can do without.
		if err := options.Check(); err != nil {
			return cli.BadInput(err)
		}
		save, finish, err := openFolder(out)
		if err != nil {
			return err
		}
		var paths []string
		err = archive.use(cmd, func(a *query.Archive) error {
			return a.Graph(cmd.Context(), options, func(file graph.File) error {
				paths = append(paths, filepath.Join(out, file.Name))
				return save(file)
			})
		})
		if err := cmp.Or(finish(), err); err != nil {
			return err
		}
		if len(paths) == 0 {
			return errors.New("no observable has changed yet, so none was drawn; name one, as in `envd graph cpu`")
		}
		slices.Sort(paths)
		return printReport(cmd, asJSON, map[string][]string{"files": paths}, plaintext.SafeLines(strings.Join(paths, "\n")+"\n"))
	}
	return cmd
}

// plotFormat goes by a file's extension.
func plotFormat(path string) (graph.Format, error) {
	format := graph.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
	if path != "" && format != graph.PNG && format != graph.SVG {
		return "", cli.BadInput(fmt.Errorf("--plot takes a file whose name ends in .png or .svg, not %q", path))
	}
	return format, nil
}

func plotReplay(path string, format graph.Format, source string, series []datasets.Series, replay query.Replay) error {
	if source == "-" {
		source = "standard input"
	}
	var picture bytes.Buffer
	if err := replay.Plot(&picture, format, filepath.Base(source), series); err != nil {
		return err
	}
	if err := atomicfile.Replace(path, picture.Bytes(), allowedByUmask()&0o666); err != nil {
		return cli.BadInput(fmt.Errorf("--plot: %w", err))
	}
	return nil
}
