package pace

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// traffic sums up a job's operations by communicator, collective and size, with the most bytes first. A send and its
// receive are one "sendrecv". Bytes is -1 where the size is unknown.
func (j *job) traffic() []result.Traffic {
	type row struct {
		group *group
		name  string
		bytes int64
	}
	traffic := []result.Traffic{}
	for _, same := range grouping.By(j.series, func(s *series) row { return row{s.channel.group, s.name, s.bytes} }) {
		traffic = append(traffic, j.sumUp(same))
	}
	weight := func(t result.Traffic) float64 { return float64(max(t.Bytes, 0)) * float64(t.Count) }
	slices.SortStableFunc(traffic, func(a, b result.Traffic) int { return cmp.Compare(weight(b), weight(a)) })
	return traffic
}

// sumUp takes the series of one group, name and size. Sends have one for each pair of ranks.
func (j *job) sumUp(same []*series) result.Traffic {
	first := same[0]
	g := first.channel.group
	t := result.Traffic{Communicator: g.name, Ranks: g.size, Collective: first.name, Bytes: first.bytes}
	if first.channel.isLink {
		t.Collective = plan.SendRecv.String()
	}
	var times []float64
	for _, s := range same {
		t.Count += s.count()
		t.IsUpperBound = t.IsUpperBound || s.endsEarly || isOneWay(s.name)
		// One end of a link alone does not show which of the two waited.
		if !s.channel.isLink || s.channel.isComplete() {
			times = append(times, j.transferTimes(s)...)
		}
	}
	seconds := result.Median(times)
	t.Microseconds = seconds * 1e6
	if seconds > 0 && t.Bytes > 0 && g.size > 0 {
		t.BusBandwidth = busFactor(t.Collective, g.size) * float64(t.Bytes) / seconds / 1e9
	}
	return t
}

// isOneWay holds for the operations whose sender may leave its data in NCCL's buffers, and end before they are sent.
func isOneWay(name string) bool {
	return name == activity.Send || name == activity.Broadcast || name == activity.Reduce
}

// busFactor is 0 for a collective that the benchmarks do not know.
func busFactor(name string, ranks int) float64 {
	for _, c := range plan.Standard() {
		if c.String() == name {
			return c.BusFactor(ranks)
		}
	}
	return 0
}
