package soak

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// simulate runs a soak whose passes take passSeconds at full speed. speedAt takes the share of the soak that is over.
func simulate(seconds, passSeconds float64, speedAt func(float64) float64) *result.Soak {
	stats := newStatistics(Options{Duration: time.Duration(seconds * 1e9)}, threeRanks)
	c := mixedCase{Case: plan.Series{Ranks: 2}.At(1 << 30)}
	for now := 0.0; now < seconds; {
		took := passSeconds / speedAt(now/seconds)
		now += took
		stats.add(operation{mixedCase: c, timeUS: took * 1e6, endedAt: time.Duration(now * 1e9)})
		stats.endPass()
	}
	return stats.section(0)
}

// dip is a speed that is low for a part of the soak.
func dip(from, to, speed float64) func(float64) float64 {
	return func(at float64) float64 {
		if at >= from && at < to {
			return speed
		}
		return 1
	}
}

func severityOf(findings []result.Finding) result.Severity {
	if len(findings) == 0 {
		return ""
	}
	return findings[0].Severity
}

func TestWhichLossesFailASoak(t *testing.T) {
	gpus := driftRules{hasNetwork: true}
	sockets := driftRules{sharesDevices: true, hasNetwork: true}
	oneMachine := driftRules{sharesDevices: true}
	for name, c := range map[string]struct {
		rules driftRules
		speed func(float64) float64
		want  result.Severity
	}{
		"steady":                {gpus, dip(0, 0, 0), ""},
		"a slow start":          {gpus, dip(0, 0.3, 0.5), ""},
		"within the tolerance":  {gpus, dip(0.5, 1, 0.9), ""},
		"a fifth lost":          {gpus, dip(0.5, 1, 0.8), result.Error},
		"lost early":            {gpus, dip(0.12, 1, 0.1), result.Error},
		"lost late":             {gpus, dip(0.88, 1, 0.1), result.Error},
		"lost, and regained":    {gpus, dip(0.3, 0.6, 0.1), result.Error},
		"a slow decline":        {gpus, func(at float64) float64 { return 1 - 0.3*at }, result.Error},
		"a wide tolerance":      {driftRules{tolerance: 0.95}, dip(0.5, 1, 0.1), ""},
		"sockets, a third lost": {sockets, dip(0.5, 1, 0.67), ""},
		"sockets, 60% lost":     {sockets, dip(0.5, 1, 0.4), result.Warning},
		"sockets, 90% lost":     {sockets, dip(0.5, 1, 0.1), result.Error},
		"busy cores":            {oneMachine, dip(0.5, 1, 0.01), result.Warning},
		"busy cores, if asked":  {driftRules{sharesDevices: true, tolerance: 0.2}, dip(0.5, 1, 0.7), result.Error},
	} {
		if got := c.rules.judge(simulate(600, 0.1, c.speed)); severityOf(got) != c.want {
			t.Errorf("%s: got %+v, want the severity %q", name, got, c.want)
		}
	}
	if got := sockets.judge(simulate(1.9, 0.01, dip(0.5, 1, 0.1))); severityOf(got) != result.Warning {
		t.Errorf("a loss of a second gives %+v, want a warning", got)
	}
}

func TestACollapseThatLeavesFewPointsIsSeen(t *testing.T) {
	soak := simulate(20, 0.1, dip(0.6, 1, 0.05))
	if got := *soak.DriftPercent; math.Abs(got+95) > 0.1 {
		t.Errorf("the drift is %v%%, want -95%%", got)
	}
	const want = "fell by 95%, from 10.74 GB/s to 536.9 MB/s, from 12s on"
	if got := (driftRules{}).judge(soak); len(got) != 1 || !strings.HasSuffix(got[0].Message, want) {
		t.Errorf("got %+v, want a message that ends in %q", got, want)
	}
}

// Each point has its own noise, which averaging over its passes does not lessen.
func TestNoiseIsNoDriftAndHidesNoCollapse(t *testing.T) {
	const soaks, passSeconds = 200, 2.6
	random := rand.New(rand.NewPCG(1, 2))
	noisy := func(speed func(float64) float64) *result.Soak {
		return simulate(600, passSeconds, func(at float64) float64 {
			return speed(at) * math.Exp(0.2*random.NormFloat64())
		})
	}
	var accused, missed int
	for range soaks {
		accused += len(driftRules{}.judge(noisy(dip(0, 0, 0))))
		if severityOf(driftRules{}.judge(noisy(dip(0.2+0.5*random.Float64(), 1, 0.1)))) != result.Error {
			missed++
		}
	}
	if accused > 0 || missed > 0 {
		t.Errorf("with 20%% noise, %d of %d healthy soaks are accused, and %d collapses missed", accused, soaks, missed)
	}
}

func TestAnyTimelineIsJudgedSanely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		soak := &result.Soak{}
		for _, rate := range rapid.SliceOfN(rapid.SampledFrom([]float64{0, 1, 9, 10}), 0, 40).Draw(t, "rates") {
			seconds := rapid.Float64Range(0.1, 30).Draw(t, "seconds")
			point := result.SoakPoint{StartSeconds: soak.PlannedSeconds, Seconds: seconds, BusBW: rate}
			soak.Timeline = append(soak.Timeline, point)
			soak.PlannedSeconds += seconds
		}
		if drift := driftPercent(soak.Timeline); drift != nil && (*drift < -100 || *drift > 901) {
			t.Errorf("the drift is %v%%", *drift)
		}
		for _, f := range (driftRules{}).judge(soak) {
			if strings.Contains(f.Message, "by -") || strings.Contains(f.Message, "NaN") {
				t.Errorf("the finding says %q", f.Message)
			}
		}
	})
}

func TestAToleranceNeedsADriftToJudge(t *testing.T) {
	for seconds, fails := range map[float64]bool{0.3: true, 10: false} {
		report := &result.Report{Soak: simulate(seconds, 0.1, dip(0, 0, 0))}
		Options{Gate: comparison.Gate{Tolerance: 0.1}}.applyGate(report)
		if report.HasErrors() != fails {
			t.Errorf("a soak of %v s has the findings %+v", seconds, report.Findings)
		}
	}
}
