// Package precision decides how long to time a case: in short loops, until the mean of their times is known well
// enough. It is the rule of -n auto, and of check and tune.
package precision

import (
	"math"
	"sync"
	"time"

	"github.com/aclements/go-moremath/stats"
)

// Default is the precision that is sought unless the user gives another.
const Default = 0.02

// A case gets at least LeastLoops. While its mean is not known, it gets up to usualLoops whatever the time.
const (
	LeastLoops = 3
	usualLoops = 8
)

// A loop is made to last this long, so that starting and ending it costs little. That is some 30 us on an empty stream,
// and a few between loops that run back to back.
const (
	loopTime           = 1500 * time.Microsecond
	backToBackLoopTime = 750 * time.Microsecond
)

// Up to SmallBytes, a loop has at most smallIters, as with the default -n. The CPU sets the time there, and its noise
// calls for many loops rather than long ones. Above it, a loop has at most largeIters.
const (
	SmallBytes = 1 << 20
	smallIters = 20
	largeIters = 200
)

// Rule says when a case has been timed enough.
type Rule struct {
	// Precision is the half-width of the interval that is sought, as a fraction of the mean.
	Precision float64
	// Share is the time within which the case may take more than the usual number of loops.
	Share time.Duration
	// BackToBack says that no wait separates the loops.
	BackToBack bool
}

// Loop is one timed loop, as every rank knows it.
type Loop struct {
	Iters int
	// Took is its whole time on the slowest rank.
	Took time.Duration
	// Figures are the times whose means are wanted, such as one for each group of ranks.
	Figures []float64
}

// Sampler collects the loops of one case.
type Sampler struct {
	Rule
	mostIters int
	iters     int
	iteration time.Duration
	figures   []stats.StreamStats
}

// Start gives a sampler for a case of so many bytes. Its first loop has one iteration.
func (r Rule) Start(bytes int64) *Sampler {
	s := &Sampler{Rule: r, mostIters: largeIters, iters: 1}
	if bytes <= SmallBytes {
		s.mostIters = smallIters
	}
	return s
}

// Lengthen makes the next loops longer if this one was much too short, and reports whether it did. No loop so far then
// counts, since only a disturbance can have made the earlier ones look long enough.
func (s *Sampler) Lengthen(loop Loop) bool {
	s.iteration = max(loop.Took/time.Duration(loop.Iters), 1)
	wanted := loopTime
	if s.BackToBack {
		wanted = backToBackLoopTime
	}
	fitting := int(min((wanted+s.iteration/2)/s.iteration, time.Duration(s.mostIters)))
	// Loops of quick operations all get the greatest length, so that their figures compare from run to run.
	if fitting <= s.iters || fitting < s.mostIters && 2*fitting <= 3*s.iters {
		return false
	}
	s.iters = fitting
	s.figures = nil
	return true
}

// Add takes a loop of the length that Iters gave, and reports whether it counts. It does unless Lengthen rejects it.
func (s *Sampler) Add(loop Loop) (counts bool) {
	if s.Lengthen(loop) {
		return false
	}

	if s.figures == nil {
		s.figures = make([]stats.StreamStats, len(loop.Figures))
	}
	for i, figure := range loop.Figures {
		s.figures[i].Add(figure)
	}
	return true
}

// Iters is the number of iterations for the next loop.
func (s *Sampler) Iters() int { return s.iters }

// Iteration is the time of an iteration in the latest loop.
func (s *Sampler) Iteration() time.Duration { return s.iteration }

// Loops is the number of loops that count.
func (s *Sampler) Loops() int {
	if s.figures == nil {
		return 0
	}
	return int(s.figures[0].Count)
}

// WantsMore reports whether another loop should run, once the case has taken so long.
func (s *Sampler) WantsMore(spent time.Duration) bool {
	if s.Loops() < LeastLoops {
		return true
	}
	hasTime := s.Loops() < usualLoops || spent+time.Duration(s.iters)*s.iteration <= s.Share
	return hasTime && !s.isPrecise()
}

func (s *Sampler) isPrecise() bool {
	for i, interval := range s.Intervals() {
		if interval > s.Precision*s.figures[i].Mean() {
			return false
		}
	}
	return true
}

// Intervals has the half-width of the 95% confidence interval of each figure's mean. It needs two loops.
func (s *Sampler) Intervals() []float64 {
	loops := s.Loops()
	t := studentsT[min(loops-1, len(studentsT))-1]()
	intervals := make([]float64, len(s.figures))
	for i := range s.figures {
		intervals[i] = t * s.figures[i].StdDev() / math.Sqrt(float64(loops))
	}
	return intervals
}

// studentsT has the 97.5th percentile of Student's t for 1, 2 and more degrees of freedom. The last serves for any
// more. Each takes about as long to find as a loop lasts, so it is found only once.
var studentsT = func() (table [60]func() float64) {
	for i := range table {
		table[i] = sync.OnceValue(func() float64 { return stats.InvCDF(stats.TDist{V: float64(i + 1)})(0.975) })
	}
	return table
}()
