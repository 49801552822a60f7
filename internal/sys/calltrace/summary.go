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

// WriteSummary prints a line for each function that the recordings hold, with the largest total time first.
// Some recordings may be nil.
func WriteSummary(out io.Writer, recordings []*Recording) error {
	functions := mergeFunctions(recordings)
	slices.SortStableFunc(functions, func(a, b *Function) int { return cmp.Compare(b.Total, a.Total) })
	var total time.Duration
	for _, f := range functions {
		total += f.Total
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "share\ttotal\tcount\tmean\tmedian\tmin\tmax\tdeviation\t  call")
	for _, f := range functions {
		f.writeRow(table, total)
	}
	fmt.Fprintln(table, "Calls made inside NCCL, MPI or the driver cannot be seen.")
	if dropped := countDropped(recordings); dropped > 0 {
		events := human.Count(int(dropped), "event")
		fmt.Fprintf(table, "%s did not fit in the trace; they are all counted here.\n", events)
	}
	return table.Flush()
}

// mergeFunctions adds up each symbol's times over all recordings, in the order of first appearance.
func mergeFunctions(recordings []*Recording) []*Function {
	var merged []*Function
	bySymbol := map[Symbol]*Function{}
	for _, r := range recordings {
		if r == nil {
			continue
		}
		for _, f := range r.Functions {
			sum := bySymbol[f.Symbol]
			if sum == nil {
				sum = &Function{Symbol: f.Symbol}
				bySymbol[f.Symbol] = sum
				merged = append(merged, sum)
			}
			sum.Total += f.Total
			sum.Squares += f.Squares
			sum.Times.Merge(&f.Times)
		}
	}
	return merged
}

// countDropped returns the number of events and spans that did not fit, over all recordings.
func countDropped(recordings []*Recording) int64 {
	var dropped int64
	for _, r := range recordings {
		if r != nil {
			dropped += r.Dropped
		}
	}
	return dropped
}

// writeRow prints f's line of the summary. total is the time of all functions together.
func (f *Function) writeRow(table io.Writer, total time.Duration) {
	format := func(nanoseconds float64) string { return human.Microseconds(nanoseconds / 1e3) }
	count := f.Times.Count()
	share := 100 * float64(f.Total) / float64(max(total, 1))
	mean := float64(f.Total) / float64(count)
	deviation := math.Sqrt(max(0, f.Squares/float64(count)-mean*mean))

	fmt.Fprintf(table, "%.1f%%\t%s\t%d\t", share, format(float64(f.Total)), count)
	for _, figure := range []float64{mean, f.Times.Quantile(0.5), f.Times.Quantile(0), f.Times.Quantile(1), deviation} {
		fmt.Fprintf(table, "%s\t", format(figure))
	}
	fmt.Fprintf(table, "  %s\n", f.Name)
}
