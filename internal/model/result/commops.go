package result

import (
	"cmp"
	"slices"
)

// CommOps is what "ncclrun comm_ops" measured.
type CommOps struct {
	Repeats int         `json:"repeats"`
	Rows    []CommOpRow `json:"rows"`
}

// CommOpCaveat goes with every table of CommOps, so that nobody takes its slowest rank for a culprit.
const CommOpCaveat = "Ranks wait for each other inside these calls, so the slowest finished last, " +
	"but need not be the cause."

// CommOpRow is one operation on communicators of one size.
type CommOpRow struct {
	Operation string `json:"operation"`
	// Ranks is the size of the communicator that the operation makes, or is called on.
	Ranks int `json:"ranks"`
	// First marks the first communicator of the processes, which also pays for what NCCL does only once.
	First bool `json:"first"`
	// CommOpTimes are those of the repeat whose time is the median.
	CommOpTimes
	// SlowestRank was the slowest most often, which is in SlowestIn of the samples.
	SlowestRank int            `json:"slowest_rank"`
	SlowestHost string         `json:"slowest_host"`
	SlowestIn   int            `json:"slowest_in"`
	Samples     []CommOpSample `json:"samples"`
}

// CommOpTimes is how long the ranks took over one call.
type CommOpTimes struct {
	TimeUS        float64 `json:"time_us"` // on the slowest rank
	MedianRankUS  float64 `json:"median_rank_us"`
	FastestRankUS float64 `json:"fastest_rank_us"`
}

// CommOpSample is one repeat of an operation.
type CommOpSample struct {
	CommOpTimes
	SlowestRank int `json:"slowest_rank"`
}

// NewCommOpSample summarises the times of ranks 0 and up, of which there must be at least one.
func NewCommOpSample(usByRank []float64) CommOpSample {
	spread := SpreadOf(usByRank)
	return CommOpSample{
		CommOpTimes: CommOpTimes{TimeUS: spread.Max, MedianRankUS: spread.P50, FastestRankUS: spread.Min},
		SlowestRank: slices.Index(usByRank, spread.Max),
	}
}

// With returns the row with one more sample, and its figures worked out again. ranks are those of the job.
// Of ranks that were the slowest equally often, it names the one with the longest time.
func (r CommOpRow) With(sample CommOpSample, ranks []Rank) CommOpRow {
	r.Samples = append(slices.Clone(r.Samples), sample)
	byTime := slices.SortedFunc(slices.Values(r.Samples), func(a, b CommOpSample) int {
		return cmp.Compare(a.TimeUS, b.TimeUS)
	})
	r.CommOpTimes = byTime[len(byTime)/2].CommOpTimes

	r.SlowestIn = 0
	counts := map[int]int{}
	for _, s := range byTime {
		counts[s.SlowestRank]++
		if counts[s.SlowestRank] >= r.SlowestIn {
			r.SlowestRank = s.SlowestRank
			r.SlowestIn = counts[s.SlowestRank]
		}
	}
	r.SlowestHost = ranks[r.SlowestRank].Host
	return r
}

// Title names the row's operation, as in "split" and "first init".
func (r CommOpRow) Title() string {
	if r.First {
		return "first " + r.Operation
	}
	return r.Operation
}
