package prometheus

import "github.com/ncclrun/ncclrun/internal/model/result"

// A scrape takes only the first few culprits of a cause, and the heaviest kinds of traffic.
const (
	maxCulprits = 64
	maxTraffic  = 200
)

var (
	jobRanks      = metric{name: "job_ranks", help: "The size of the explained job."}
	recordedRanks = metric{name: "job_recorded_ranks", help: "Its ranks that have a record."}
	waitingRanks  = metric{name: "job_waiting_ranks", help: "Its ranks that only wait, by the kind of cause."}
	rankAtFault   = metric{name: "job_rank_at_fault", help: "A rank that a cause names."}
	stepLoss      = metric{name: "job_step_lost_seconds", help: "What a cause adds to each step."}
	trafficBusBW  = metric{name: "job_busbw_bytes_per_second", help: "Bus bandwidth of the job's own operations."}
)

func (g *gauges) addExplanation(e *result.Explanation) {
	g.set(jobRanks, float64(e.Ranks))
	g.set(recordedRanks, float64(e.Recorded))
	for _, cause := range e.Causes {
		g.set(waitingRanks, float64(len(cause.Waiting)), "kind", cause.Kind)
		for _, rank := range cause.Ranks[:min(len(cause.Ranks), maxCulprits)] {
			g.set(rankAtFault, 1, "kind", cause.Kind, "rank", rank)
		}
		if cause.LostSeconds > 0 {
			g.set(stepLoss, cause.LostSeconds, "kind", cause.Kind)
		}
	}
	for _, t := range e.Traffic[:min(len(e.Traffic), maxTraffic)] {
		if t.BusBandwidth > 0 {
			g.set(trafficBusBW, t.BusBandwidth*giga,
				"communicator", t.Communicator, "collective", t.Collective, "bytes", t.Bytes)
		}
	}
}
