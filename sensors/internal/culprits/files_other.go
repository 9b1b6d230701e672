//go:build !linux

package culprits

import (
	"context"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
)

// fileWatch sees nothing without Linux's /proc.
type fileWatch struct{}

func watchFiles(context.Context, string, *procDir, table, []series.Subject) *fileWatch { return nil }

func (*fileWatch) glance(context.Context, int, *Look, []*process) {}
func (*fileWatch) finish(context.Context, *Look) time.Duration    { return 0 }
func (*fileWatch) values(*Look, Focus) map[*process]float64       { return nil }
func (*fileWatch) describe(*evidence.Processes, *Look, Focus)     {}
