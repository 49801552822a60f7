package table

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestCommOpsShowTheSlowestRank(t *testing.T) {
	ranks := []result.Rank{{Host: "gpu1"}, {Rank: 1, Host: "gpu1"}, {Rank: 2, Host: "gpu2"}}
	first := result.CommOpRow{Operation: "init", Ranks: 3, First: true}
	first = first.With(result.NewCommOpSample([]float64{2.1e6, 2.5e6, 2.2e6}), ranks)
	split := result.CommOpRow{Operation: "split", Ranks: 3}
	for _, usByRank := range [][]float64{{1e3, 2e3, 9e3}, {4e3, 3e3, 5e3}, {2e3, 1e3, 1e3}} {
		split = split.With(result.NewCommOpSample(usByRank), ranks)
	}

	var out strings.Builder
	ops := &result.CommOps{Repeats: 3, Rows: []result.CommOpRow{first, split}}
	conclude(t, &Table{Out: &out, begun: true}, &result.Report{Status: result.OK, CommOps: ops})
	checkOutput(t, out.String(), `

The time is that of the slowest rank, in the median of 3 repeats.
operation   ranks  time     median rank  fastest rank  slowest rank
first init  3      2.50 s   2.20 s       2.10 s        1 on gpu1
split       3      5.00 ms  4.00 ms      3.00 ms       2 on gpu2, in 2 of 3
Ranks wait for each other inside these calls, so the slowest finished last, but need not be the cause.
PASSED
`)
}
