package page

import (
	"fmt"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func commOpsSection(ops *result.CommOps) section {
	t := newTable("The slowest rank's time, in the median of "+human.Count(ops.Repeats, "repeat"),
		"operation", "ranks", "time", "median rank", "fastest rank", "slowest rank", "its host", "slowest in")
	for _, row := range ops.Rows {
		t.add(row.Title(), strconv.Itoa(row.Ranks), human.Microseconds(row.TimeUS),
			human.Microseconds(row.MedianRankUS), human.Microseconds(row.FastestRankUS),
			strconv.Itoa(row.SlowestRank), row.SlowestHost, fmt.Sprintf("%d of %d", row.SlowestIn, len(row.Samples)))
	}
	return section{Title: "Set-up time", Blocks: []block{t.block(), {Text: result.CommOpCaveat}}}
}
