package envd

import (
	"context"
	"io"

	"homeostat/datasets"
)

// Export writes the history of the named observables, or of all, as CSV in order of time.
// It returns the number of samples.
func (a *Archive) Export(ctx context.Context, w io.Writer, names []string, within Range) (samples int, err error) {
	out := datasets.NewCSVWriter(w)
	err = a.history(ctx, names, within, func(page []datasets.Series) error {
		return rounds(page, func(t int64, round []position) error {
			for _, p := range round {
				if err := out.Write(page[p.series].Name, t, page[p.series].Values[p.sample]); err != nil {
					return err
				}
			}
			samples += len(round)
			return nil
		})
	})
	if err != nil {
		return samples, err
	}
	return samples, out.Flush()
}
