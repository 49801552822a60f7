package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxTries bounds the measurements of one GPU, host or path that stays slow.
const maxTries = 6

// summary combines several tries. Its Outcome has their best bandwidth, their best latency, and their first failure.
type summary struct {
	Outcome
	tries int
}

func (s *summary) add(o Outcome) {
	s.tries++
	s.Bandwidth = max(s.Bandwidth, o.Bandwidth)
	s.Failure = cmp.Or(s.Failure, o.Failure)
	if o.LatencyUS > 0 && (s.LatencyUS == 0 || o.LatencyUS < s.LatencyUS) {
		s.LatencyUS = o.LatencyUS
	}
}

// shortfall says how far the best try fell short of the reference, as the end of a sentence.
func (s summary) shortfall(reference float64) string {
	percent := 100 * s.Bandwidth / reference
	return fmt.Sprintf("reached %s at best in %d tries, %.0f%% of the median %s",
		human.Bandwidth(s.Bandwidth), s.tries, percent, human.Bandwidth(reference))
}

// newScore gives the report's entry for some ranks of one host.
func (c *checker) newScore(ranks []int, s summary, reference float64, grade result.Grade) result.Score {
	return result.Score{
		Host:      c.hostName(ranks[0]),
		Ranks:     ranks,
		Bandwidth: s.Bandwidth,
		LatencyUS: s.LatencyUS,
		Reference: reference,
		Tries:     s.tries,
		Grade:     grade,
	}
}

// median leaves out failures, and is 0 if there is nothing else. It is the upper median, so that of two scores the
// better one is the reference.
func median(scores []float64) float64 {
	failed := func(score float64) bool { return score <= 0 }
	return result.Median(slices.DeleteFunc(slices.Clone(scores), failed))
}
