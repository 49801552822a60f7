package soak

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

var threeRanks = []result.Rank{{Rank: 0}, {Rank: 1}, {Rank: 2}}

// longSoak has one operation a second. They take 1 ms in its first half and 1.25 ms in its second, but for 150 that
// take 60 ms.
func longSoak() *statistics {
	const seconds = 100_000
	stats := newStatistics(Options{Duration: seconds * time.Second}, threeRanks)
	c := mixedCase{Case: plan.Series{Ranks: 2}.At(1 << 20)}
	for second := range seconds {
		op := operation{mixedCase: c, timeUS: 1000, endedAt: time.Duration(second) * time.Second}
		if second >= seconds/2 {
			op.timeUS = 1250
		}
		if second >= 30_000 && second < 45_000 && second%100 == 99 {
			op.timeUS = 60_000
		}
		stats.add(op)
		stats.endPass()
	}
	return stats
}

func TestALongSoakKeepsLittle(t *testing.T) {
	stats := longSoak()
	stats.addEvent(0, Restart, "", nil)
	section := stats.section(0)

	if got := len(section.Timeline); got > result.MaxSoakPoints {
		t.Errorf("%d points, want at most %d", got, result.MaxSoakPoints)
	}
	if got := len(section.Events); got != result.MaxSoakEvents {
		t.Fatalf("%d events, want %d", got, result.MaxSoakEvents)
	}
	if got := section.Events[len(section.Events)-1].Kind; got != Restart {
		t.Errorf("the last event is a %s, want the restart to have replaced a stall", got)
	}
}

func TestALongSoakSeesStallsAndDrift(t *testing.T) {
	section := longSoak().section(0)
	if section.Stalls != 150 {
		t.Errorf("%d stalls, want 150", section.Stalls)
	}
	if got := *section.DriftPercent; math.Abs(got+20) > 0.1 {
		t.Errorf("the drift is %v%%, want -20%%", got)
	}

	times := section.Cases[0]
	if times.MaxUS != 60_000 {
		t.Errorf("the longest time is %v us, want 60000", times.MaxUS)
	}
	if math.Abs(times.P99US-1250) > 13 {
		t.Errorf("p99 is %v us, want 1250 within 1%%", times.P99US)
	}
	if times.P999US < 59_000 {
		t.Errorf("p99.9 is %v us, want about 60000", times.P999US)
	}
}

func TestASoakLastsAtLeastUntilItsLastOperation(t *testing.T) {
	stats := newStatistics(Options{Duration: 12 * time.Second}, threeRanks)
	stats.add(operation{endedAt: 12 * time.Second, includesSetUp: true})

	for ownClock, want := range map[time.Duration]float64{11 * time.Second: 12, 13 * time.Second: 13} {
		if got := stats.section(ownClock).Seconds; got != want {
			t.Errorf("with this process's clock at %v, the soak lasted %v s, want %v", ownClock, got, want)
		}
	}
}

func TestOnlyNewErrorsAndRealThrottlingCount(t *testing.T) {
	var soak result.Soak
	for rank, sample := range []health.Sample{
		{ECCUncorrected: new(int64(2)), Throttles: []string{result.PowerCap}},
		{ECCUncorrected: new(int64(3))},
		{Throttles: []string{"too hot"}},
	} {
		s := sensors{first: health.Sample{ECCUncorrected: new(int64(2))}, summary: result.SoakGPU{Rank: rank}}
		s.add(sample)
		soak.GPUs = append(soak.GPUs, s.summary)
	}

	var got []string
	for _, finding := range judge(&soak, threeRanks) {
		got = append(got, fmt.Sprintf("%s %s on %v", finding.Severity, finding.Kind, finding.Ranks))
	}
	want := []string{"error memory_errors on [1]", "warning throttled on [2]"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the findings (-want +got):\n%s", diff)
	}
}

func TestEachKindOfTroubleIsSharedOnce(t *testing.T) {
	s := sensors{first: health.Sample{ECCUncorrected: new(int64(2))}}
	for i, step := range []struct {
		errors       int64
		throttles    []string
		wantUnshared int
	}{
		{errors: 2, wantUnshared: 0},
		{errors: 3, wantUnshared: 1},
		{errors: 4, wantUnshared: 1},
		{errors: 4, throttles: []string{"too hot"}, wantUnshared: 2},
		{errors: 4, throttles: []string{"too hot"}, wantUnshared: 2},
	} {
		s.add(health.Sample{ECCUncorrected: &step.errors, Throttles: step.throttles})
		if s.unshared != step.wantUnshared {
			t.Errorf("after sample %d there are %d things to share, want %d", i, s.unshared, step.wantUnshared)
		}
	}
}

func TestARestartBlamesFailuresAndNotStallsWhateverTheirText(t *testing.T) {
	stall := fmt.Errorf("waiting for the stream: %w", measure.ErrStalled)
	failure := errors.New("the NIC reported no progress on its queue")

	for name, test := range map[string]struct {
		errors     []error
		wantRanks  []int
		wantEnding string
	}{
		"one failure": {
			errors:     []error{stall, failure, stall},
			wantRanks:  []int{1},
			wantEnding: " failed: " + failure.Error(),
		},
		"two failures": {
			errors:     []error{failure, stall, errors.New("another error")},
			wantRanks:  []int{0, 2},
			wantEnding: " failed: " + failure.Error(),
		},
		"only stalls": {
			errors:     []error{stall, stall, stall},
			wantEnding: "every rank stood still",
		},
	} {
		var faults []*rankFault
		for rank, err := range test.errors {
			faults = append(faults, newRankFault(rank, err))
		}

		finding := causeOfRestart(faults).blame(threeRanks)
		if !slices.Equal(finding.Ranks, test.wantRanks) {
			t.Errorf("%s: ranks %v are blamed, want %v", name, finding.Ranks, test.wantRanks)
		}
		if !strings.HasSuffix(finding.Message, test.wantEnding) {
			t.Errorf("%s: the message is %q, want it to end in %q", name, finding.Message, test.wantEnding)
		}
	}
}
