package worker

import (
	"context"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
	"github.com/ncclrun/ncclrun/internal/transport/tree"
)

const ms = time.Millisecond

// timeAlone times a copy of a gigabyte on a simulated clock. took gives the time of an operation that starts then.
func timeAlone(t *testing.T, trial Trial, took func(since time.Duration) time.Duration) (figures Figures, count int) {
	start := time.Now()
	run := func(_ context.Context, loops measure.Loops) (seconds []float64, err error) {
		operate := func(times int) float64 {
			began := time.Now()
			for range times {
				count++
				time.Sleep(took(time.Since(start)))
			}
			return time.Since(began).Seconds() / float64(times)
		}
		operate(loops.Untimed)
		for range loops.Count {
			seconds = append(seconds, operate(loops.Iters))
		}
		return seconds, nil
	}

	trial.Probe = judge.HostCopy
	trial.Bytes = 1e9
	var reply Reply
	alone := timer{team: tree.New(memory.NewNetwork(1).Transport(0), []int{0}, ""), large: run, small: run}
	if err := alone.time(t.Context(), trial, &reply); err != nil {
		t.Fatal(err)
	}
	return reply.Figures, count
}

func wantBandwidths(t *testing.T, figures Figures, want float64) {
	t.Helper()
	for _, got := range figures.Bandwidths {
		if math.Abs(float64(got)/want-1) > 1e-3 {
			t.Fatalf("the bandwidths are %v, want all to be %v", figures.Bandwidths, want)
		}
	}
}

func TestASlowOperationIsTimedOnceInEachLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		figures, count := timeAlone(t, Trial{Timing: ShortLoops}, func(time.Duration) time.Duration { return 40 * ms })
		wantBandwidths(t, figures, 25)
		if want := Samples + (1 + Samples); count != want {
			t.Errorf("bandwidth and latency took %d operations, want %d", count, want)
		}
	})
}

func TestUnderLoadOnlyTheLoopsThatAllTrialsOverlapCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load := Load{Spread: time.Second, Window: 200 * ms}
		// At worst the others run only from the end of the first spread until the start of the last.
		figures, _ := timeAlone(t, Trial{Timing: UnderLoad, Load: load}, func(since time.Duration) time.Duration {
			if since < load.Spread || since > load.Spread+load.Window {
				return ms
			}
			return 10 * ms
		})
		wantBandwidths(t, figures, 100)
		if want := 2*load.Spread + load.Window; figures.RanFor < want {
			t.Errorf("the trial ran for %s, want at least %s", figures.RanFor, want)
		}
	})
}

func TestUnderLoadASlowTrialRunsUntilItHasItsSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trial := Trial{Timing: UnderLoad, Load: Load{Spread: 10 * ms, Window: 200 * ms}}
		figures, _ := timeAlone(t, trial, func(time.Duration) time.Duration { return time.Second })
		wantBandwidths(t, figures, 1)
		if want := (1 + Samples) * time.Second; figures.SampledFor != want || figures.RanFor <= want {
			t.Errorf("it sampled for %s and ran for %s, want %s and more", figures.SampledFor, figures.RanFor, want)
		}
	})
}

func TestAnUnsteadyLinkGetsMoreLoopsThanASteadyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trial := Trial{Timing: ShortLoops}
		_, steady := timeAlone(t, trial, func(time.Duration) time.Duration { return 2 * ms })
		if want := (1 + 1 + Samples) + (2 + 1 + Samples); steady != want {
			t.Errorf("a steady link took %d operations, want %d", steady, want)
		}

		var calls int
		figures, unsteady := timeAlone(t, trial, func(time.Duration) time.Duration {
			calls++
			return time.Duration(4+calls%2) * ms / 2
		})
		if unsteady <= steady || figures.Bandwidths[Samples-1] == 0 {
			t.Errorf("an unsteady link took %d operations, and gave %v", unsteady, figures.Bandwidths)
		}
	})
}

func TestAStallOnAQuickLinkShowsInTheSamples(t *testing.T) {
	for _, stalled := range []int{1, 3, 4, 5} { // The second operation is untimed.
		synctest.Test(t, func(t *testing.T) {
			var calls int
			figures, _ := timeAlone(t, Trial{Timing: ShortLoops}, func(time.Duration) time.Duration {
				calls++
				switch calls {
				case stalled:
					return 500 * ms
				case 1:
					return 2 * ms
				}
				return ms / 2
			})
			if least := slices.Min(figures.Bandwidths[:]); least > 20 {
				t.Errorf("after a stall in operation %d, the bandwidths are %v", stalled, figures.Bandwidths)
			}
		})
	}
}

func TestPausesDoNotLowerTheBestSample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls int
		figures, _ := timeAlone(t, Trial{Timing: ShortLoops}, func(time.Duration) time.Duration {
			calls++
			if calls%2 == 0 {
				return 3 * ms
			}
			return 2 * ms
		})
		if best := slices.Max(figures.Bandwidths[:]); math.Abs(float64(best)-500) > 1 {
			t.Errorf("the bandwidths are %v, want the best to be 500", figures.Bandwidths)
		}
	})
}
