package comparison

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

const (
	// SingleTolerance and TestedTolerance are the defaults. A tested case has one too, since samples from one launch vary less than launches do.
	SingleTolerance = 0.10
	TestedTolerance = 0.05

	// falseDiscoveries bounds the share of the changes reported that are only noise, however many cases there are.
	falseDiscoveries = 0.05
	// leastSamples is the fewest with which a test can see a large change in one case among many.
	leastSamples = 4
)

// Side is what one file says of a case.
type Side struct {
	TimeUS  float64 `json:"time_us"` // the median of the repeats
	BusBW   float64 `json:"busbw"`
	Samples int     `json:"samples"`
	Spread  float64 `json:"spread"` // half the range of the samples' middle half, as a fraction of their median
}

func judge(pairs [][2]measured, tolerance float64) []Line {
	lines := make([]Line, len(pairs))
	var doubts []doubt
	tested := 0
	for i, pair := range pairs {
		before, after := samples(pair[0], pair[1])
		l := &lines[i]
		*l = Line{Series: pair[0].series, Bytes: pair[0].bytes, Before: side(pair[0], before), After: side(pair[1], after),
			Tested: min(len(before), len(after)) >= leastSamples, Tolerance: cmp.Or(tolerance, SingleTolerance), Verdict: Same}
		l.Change = l.Before.TimeUS/l.After.TimeUS - 1
		if l.Tested {
			tested++
			l.Tolerance = cmp.Or(tolerance, TestedTolerance)
		}
		if l.Change >= -l.Tolerance && 1/(1+l.Change) >= 1-l.Tolerance {
			continue
		}
		l.Verdict = Noisy
		if l.Tested {
			doubts = append(doubts, doubt{l, chance(before, after)})
		} else if slices.Max(before) < slices.Min(after) || slices.Max(after) < slices.Min(before) {
			l.confirm()
		}
	}
	settle(doubts, tested)
	return lines
}

func (l *Line) confirm() {
	l.Verdict = Faster
	if l.Change < 0 {
		l.Verdict = Slower
	}
}

// samples prefers whole repeats, which vary as reruns do, to the iterations within one.
func samples(a, b measured) (before, after []float64) {
	if min(len(a.repeats), len(b.repeats)) < leastSamples && min(len(a.iterations), len(b.iterations)) >= leastSamples {
		return a.iterations, b.iterations
	}
	return a.repeats, b.repeats
}

func side(m measured, samples []float64) Side {
	sorted := slices.Sorted(slices.Values(samples))
	quarter := len(sorted) / 4
	return Side{TimeUS: median(m.repeats), BusBW: m.busBW, Samples: len(sorted),
		Spread: (sorted[len(sorted)-1-quarter] - sorted[quarter]) / 2 / median(sorted)}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// chance is how likely noise is to part two sets of samples so far. A t-test needs few samples but one outlier blinds it,
// and a rank test is the other way about. So it takes the surer of the two, and doubles that for having two tries.
func chance(before, after []float64) float64 {
	if slices.Min(before) == slices.Max(before) && slices.Min(after) == slices.Max(after) && before[0] != after[0] {
		return 0 // there is no noise, for which the t-test has no answer
	}
	a, b := logarithms(before), logarithms(after)
	return 2 * min(benchmath.AssumeNormal.Compare(a, b).P, benchmath.AssumeNothing.Compare(a, b).P)
}

func logarithms(times []float64) *benchmath.Sample {
	logs := make([]float64, len(times))
	for i, t := range times {
		logs[i] = math.Log(t)
	}
	return benchmath.NewSample(logs, &benchmath.DefaultThresholds)
}

type doubt struct {
	line   *Line
	chance float64
}

// settle confirms changes by Benjamini and Hochberg's procedure. The tested cases within tolerance count as certain noise.
func settle(doubts []doubt, tested int) {
	slices.SortFunc(doubts, func(a, b doubt) int { return cmp.Compare(a.chance, b.chance) })
	sure := len(doubts)
	for sure > 0 && doubts[sure-1].chance > falseDiscoveries*float64(sure)/float64(tested) {
		sure--
	}
	for _, d := range doubts[:sure] {
		d.line.confirm()
	}
}
