package precision

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const us = time.Microsecond

// sample follows the rule to its end. took gives the time of a loop of so many iterations.
func sample(rule Rule, bytes int64, took func(int) time.Duration) (s *Sampler, iterations int, spent time.Duration) {
	s = rule.Start(bytes)
	for s.WantsMore(spent) {
		loop := Loop{Iters: s.Iters(), Took: took(s.Iters())}
		loop.Figures = []float64{loop.Took.Seconds() / float64(loop.Iters)}
		s.Add(loop)
		iterations += loop.Iters
		spent += loop.Took
	}
	return s, iterations, spent
}

func steady(each time.Duration) func(int) time.Duration {
	return func(iters int) time.Duration { return time.Duration(iters) * each }
}

func TestASteadyCaseTakesTheFewestLoops(t *testing.T) {
	for _, c := range []struct {
		bytes int64
		each  time.Duration
		iters int
	}{{8, 10 * us, 20}, {16 << 20, 50 * us, 30}, {16 << 20, us, 200}, {1 << 30, 3000 * us, 1}, {8, time.Second, 1}} {
		s, _, _ := sample(Rule{Precision: Default, Share: time.Hour}, c.bytes, steady(c.each))
		if s.Loops() != LeastLoops || s.Iters() != c.iters {
			t.Errorf("%+v: got %d loops of %d", c, s.Loops(), s.Iters())
		}
	}
}

func TestTheIntervalIsStudents(t *testing.T) {
	s := Rule{}.Start(8)
	for _, figure := range []float64{9, 10, 11} {
		s.Add(Loop{Iters: 1, Took: time.Second, Figures: []float64{figure, 5}})
	}
	want := 4.303 / math.Sqrt(3)
	if got := s.Intervals(); math.Abs(got[0]-want) > 1e-3 || got[1] != 0 {
		t.Errorf("the intervals are %v, want %v and 0", got, want)
	}
}

func TestOneUnsteadyFigureKeepsAllGoing(t *testing.T) {
	s := Rule{Precision: Default}.Start(8)
	for _, figure := range []float64{9, 10, 11} {
		s.Add(Loop{Iters: 1, Took: time.Second, Figures: []float64{5, figure}})
	}
	if !s.WantsMore(time.Hour) {
		t.Error("it stopped, although the second figure is known only to 25%")
	}
}

func TestADisturbedFirstLoopDoesNotLeaveTheOthersShort(t *testing.T) {
	delay := 5 * time.Millisecond
	s, _, _ := sample(Rule{Precision: Default}, 8, func(iters int) time.Duration {
		defer func() { delay = 0 }()
		return delay + time.Duration(iters)*10*us
	})
	if s.Iters() != smallIters || s.Intervals()[0] != 0 {
		t.Errorf("loops of %d with an interval of %v, want %d and no trace of the delay",
			s.Iters(), s.Intervals(), smallIters)
	}
}

func TestByDefaultASlowRowHasAtMostEightIterations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget := NewBudget(0, rapid.Int64Range(1, 1000).Draw(t, "rows"))
		rule := Rule{Precision: Default, Share: budget.Share(), BackToBack: rapid.Bool().Draw(t, "back to back")}
		_, iterations, _ := sample(rule, rapid.Int64Range(1, 1<<34).Draw(t, "bytes"), func(iters int) time.Duration {
			return time.Duration(iters*rapid.IntRange(10_000, 11_000).Draw(t, "us")) * us
		})
		if iterations < LeastLoops || iterations > 8 {
			t.Fatalf("it took %d iterations", iterations)
		}
	})
}

func TestANoisyRowStopsWithinItsShare(t *testing.T) {
	const share, longest = 50 * time.Millisecond, 20 * 40 * us
	random := rand.New(rand.NewPCG(1, 2))
	_, _, spent := sample(Rule{Precision: 1e-4, Share: share}, 8, func(iters int) time.Duration {
		return time.Duration(iters*(10+random.IntN(30))) * us
	})
	if spent < share-longest || spent > share+longest {
		t.Errorf("it took %s of a share of %s", spent, share)
	}
}

// Stopping as soon as the interval is narrow favours loops that happen to agree, so it holds the mean a little less
// often than 95 times in 100.
func TestTheIntervalUsuallyHoldsTheTrueMean(t *testing.T) {
	const trials, mean = 2000, 10 * time.Millisecond
	random := rand.New(rand.NewPCG(1, 2))
	for _, noise := range []float64{0.005, 0.02, 0.05} {
		var held int
		for range trials {
			s, _, _ := sample(Rule{Precision: Default, Share: time.Hour}, 8, func(int) time.Duration {
				return time.Duration(float64(mean) * (1 + noise*random.NormFloat64()))
			})
			if math.Abs(s.figures[0].Mean()-mean.Seconds()) <= s.Intervals()[0] {
				held++
			}
		}
		t.Logf("with noise of %v, %d of %d intervals held the mean", noise, held, trials)
		if held < trials*85/100 {
			t.Errorf("with noise of %v, only %d of %d did", noise, held, trials)
		}
	}
}

func TestRowsShareTheBudgetAndPassOnWhatTheyLeave(t *testing.T) {
	budget := NewBudget(4*time.Second, 4)
	for _, row := range []struct{ share, spends time.Duration }{
		{share: time.Second, spends: time.Minute},
		{share: time.Second, spends: 0},
		{share: 1500 * time.Millisecond, spends: time.Second},
		{share: 2 * time.Second},
	} {
		if got := budget.Share(); got != row.share {
			t.Fatalf("the share is %s, want %s", got, row.share)
		}
		budget.Spend(row.spends)
	}
}
