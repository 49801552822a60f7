package table

import (
	"fmt"
	"io"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// writeCommOps writes a line for each operation and size of communicator.
func writeCommOps(columns io.Writer, ops *result.CommOps) {
	fmt.Fprintf(columns, "The time is that of the slowest rank, in the median of %s.\n",
		human.Count(ops.Repeats, "repeat"))
	writeCells(columns, "operation", "ranks", "time", "median rank", "fastest rank", "slowest rank")
	for _, row := range ops.Rows {
		slowest := fmt.Sprintf("%d on %s", row.SlowestRank, human.Line(row.SlowestHost))
		if !row.First && ops.Repeats > 1 {
			slowest += fmt.Sprintf(", in %d of %d", row.SlowestIn, len(row.Samples))
		}
		writeCells(columns, row.Title(), strconv.Itoa(row.Ranks), human.Microseconds(row.TimeUS),
			human.Microseconds(row.MedianRankUS), human.Microseconds(row.FastestRankUS), slowest)
	}
	fmt.Fprintln(columns, result.CommOpCaveat)
}
