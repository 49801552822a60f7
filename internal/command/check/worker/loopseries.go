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
	// seconds has the time of an operation in each loop.
	seconds []float64
	spent   time.Duration
}

// add takes the times of some loops that had so many iterations each. It keeps even those that the sampler rejects,
// since a stall in one is evidence against the link.
func (s *loopSeries) add(seconds []float64, iters int) {
	for _, each := range seconds {
		loop := precision.Loop{Iters: iters, Took: duration(each * float64(iters)), Figures: []float64{each}}
		s.sampler.Add(loop)
		s.spent += loop.Took
	}
	s.seconds = append(s.seconds, seconds...)
}

func (s *loopSeries) wantsMore() bool {
	return len(s.seconds) < Samples || s.spent < longEnough && s.sampler.WantsMore(s.spent)
}

// samples gives the best loop, since noise can only make one slower, and the means of the earlier and the later half
// of the others.
func (s *loopSeries) samples() []float64 {
	best := slices.Index(s.seconds, slices.Min(s.seconds))
	others := slices.Concat(s.seconds[:best], s.seconds[best+1:])
	half := len(others) / 2
	return []float64{s.seconds[best], stats.Mean(others[:half]), stats.Mean(others[half:])}
}
