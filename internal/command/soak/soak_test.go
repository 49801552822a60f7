package soak

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestALongSoakKeepsLittleAndSeesStallsAndDrift(t *testing.T) {
	const seconds = 100_000
	l := newLedger(Options{Duration: seconds * time.Second})
	for second := range seconds {
		op := operation{c: plan.Series{Ranks: 2}.At(1 << 20), us: 1000, at: time.Duration(second) * time.Second}
		if second >= seconds/2 {
			op.us = 1250
		}
		if second/15_000 == 2 && second%100 == 99 {
			op.us = 60_000
		}
		l.add(op)
		l.endPass()
	}
	l.event(0, Restart, "", nil)
	s := l.section(0)
	if len(s.Timeline) > result.MaxSoakPoints || len(s.Events) != result.MaxSoakEvents || s.Events[len(s.Events)-1].Kind != Restart || s.Stalls != 150 {
		t.Errorf("%d points, %d events, %d stalls", len(s.Timeline), len(s.Events), s.Stalls)
	}
	if c := s.Cases[0]; c.MaxUS != 60_000 || math.Abs(c.P99US-1250) > 13 || c.P999US < 59_000 {
		t.Errorf("%+v", c)
	}
	if math.Abs(*s.DriftPercent+20) > 0.1 {
		t.Errorf("drift %v", *s.DriftPercent)
	}
}

func TestOnlyNewErrorsAndRealThrottlingCount(t *testing.T) {
	var soak result.Soak
	for rank, sample := range []health.Sample{
		{ECCUncorrected: new(int64(2)), Throttles: []string{health.PowerCap}}, {ECCUncorrected: new(int64(3))}, {Throttles: []string{"too hot"}},
	} {
		s := sensors{first: health.Sample{ECCUncorrected: new(int64(2))}, seen: result.SoakGPU{Rank: rank}}
		s.take(sample)
		soak.GPUs = append(soak.GPUs, s.seen)
	}
	f := judge(&soak, []result.Rank{{Rank: 0}, {Rank: 1}, {Rank: 2}})
	if len(f) != 2 || f[0].Severity != result.Error || !slices.Equal(f[0].Ranks, []int{1}) || f[1].Severity != result.Warning || !slices.Equal(f[1].Ranks, []int{2}) {
		t.Errorf("%+v", f)
	}
}

func TestEachKindOfTroubleIsToldOnce(t *testing.T) {
	s := sensors{first: health.Sample{ECCUncorrected: new(int64(2))}}
	for i, step := range []struct {
		errors    int64
		throttles []string
		untold    int
	}{{2, nil, 0}, {3, nil, 1}, {4, nil, 1}, {4, []string{"too hot"}, 2}, {4, []string{"too hot"}, 2}} {
		if s.take(health.Sample{ECCUncorrected: &step.errors, Throttles: step.throttles}); s.untold != step.untold {
			t.Errorf("after sample %d there are %d things to tell, want %d", i, s.untold, step.untold)
		}
	}
}

func TestASoakLastsAtLeastUntilItsLastOperation(t *testing.T) {
	l := newLedger(Options{Duration: 12 * time.Second})
	l.add(operation{at: 12 * time.Second, connects: true})
	if behind, ahead := l.section(11*time.Second).Seconds, l.section(13*time.Second).Seconds; behind != 12 || ahead != 13 {
		t.Errorf("%v and %v seconds", behind, ahead)
	}
}
