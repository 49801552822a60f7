package worker

import (
	"slices"
	"time"

	"github.com/aclements/go-moremath/stats"

	"github.com/ncclrun/ncclrun/internal/model/precision"
)

// longEnough is the time after which a timing takes no more loops, whatever its precision. A link that is so slow or
// so unsteady needs no exact figure, and the judge tests it again.
const longEnough = 30 * time.Millisecond

// loopSeries is the loops of one timing. They come Samples at a time, since an exchange costs more than a loop.
type loopSeries struct {
	sampler *precision.Sampler
	// seconds has the time of an operation in each loop that counts.
	seconds []float64
	spent   time.Duration
}

// add takes the times of some loops that had so many iterations each.
func (s *loopSeries) add(seconds []float64, iters int) {
	for _, each := range seconds {
		loop := precision.Loop{Iters: iters, Took: duration(each * float64(iters)), Figures: []float64{each}}
		s.spent += loop.Took
		if !s.sampler.Add(loop) {
			s.seconds = nil
			return
		}
		s.seconds = append(s.seconds, each)
	}
}

func (s *loopSeries) wantsMore() bool {
	return len(s.seconds) < Samples || s.spent < longEnough && s.sampler.WantsMore(s.spent)
}

// samples divides the loops into Samples runs of one length, and gives the mean of each.
func (s *loopSeries) samples() (means []float64) {
	for run := range slices.Chunk(s.seconds, len(s.seconds)/Samples) {
		means = append(means, stats.Mean(run))
	}
	return means
}
