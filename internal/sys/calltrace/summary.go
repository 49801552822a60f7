package calltrace

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// WriteSummary prints the calls of all recordings together, the dearest first. Some recordings may be nil.
func WriteSummary(out io.Writer, recordings []*Recording) error {
	var functions []*Function
	var total time.Duration
	var dropped int64
	merged := map[Symbol]*Function{}
	for _, r := range recordings {
		if r == nil {
			continue
		}
		dropped += r.Dropped
		for _, f := range r.Functions {
			if merged[f.Symbol] == nil {
				merged[f.Symbol] = &Function{Symbol: f.Symbol}
				functions = append(functions, merged[f.Symbol])
			}
			sum := merged[f.Symbol]
			sum.Total, sum.Squares, total = sum.Total+f.Total, sum.Squares+f.Squares, total+f.Total
			sum.Times.Merge(&f.Times)
		}
	}
	slices.SortStableFunc(functions, func(a, b *Function) int { return cmp.Compare(b.Total, a.Total) })
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "share\ttotal\tcount\tmean\tmedian\tmin\tmax\tdeviation\t  call")
	for _, f := range functions {
		count, show := float64(f.Times.Count()), func(ns float64) string { return human.Microseconds(ns / 1e3) }
		mean := float64(f.Total) / count
		fmt.Fprintf(table, "%.1f%%\t%s\t%d\t%s\t%s\t%s\t%s\t%s\t  %s\n", 100*float64(f.Total)/float64(max(total, 1)), show(float64(f.Total)), f.Times.Count(), show(mean),
			show(f.Times.Quantile(0.5)), show(f.Times.Quantile(0)), show(f.Times.Quantile(1)), show(math.Sqrt(max(0, f.Squares/count-mean*mean))), f.Name)
	}
	fmt.Fprintln(table, "Calls made inside NCCL, MPI or the driver cannot be seen.")
	if dropped > 0 {
		fmt.Fprintf(table, "%s did not fit in the trace; they are all counted here.\n", human.Count(int(dropped), "event"))
	}
	return table.Flush()
}
