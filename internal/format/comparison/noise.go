package comparison

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

// The default tolerances, as fractions of speed.
const (
	// SingleTolerance applies to a case with too few samples to measure its noise.
	SingleTolerance = 0.10
	// TestedTolerance applies to a case that is tested against its noise.
	// That needs a tolerance too, since samples from one launch vary less than launches do.
	TestedTolerance = 0.05
)

const (
	// falseDiscoveryRate limits the share of the reported changes that are only noise, however many cases there are.
	falseDiscoveryRate = 0.05
	// minSamples is the fewest samples with which a test can see a large change in one case among many.
	minSamples = 4
)

// candidate is a tested case whose change is past its tolerance, but may be noise.
type candidate struct {
	line   *Line
	pValue float64
}

// judge returns a line with a verdict for each pair.
func judge(pairs []casePair, tolerance float64) []Line {
	lines := make([]Line, len(pairs))
	var candidates []candidate
	tested := 0
	for i, pair := range pairs {
		lines[i] = newLine(pair, tolerance)
		line := &lines[i]
		if line.Tested {
			tested++
		}
		if line.withinTolerance() {
			continue
		}

		line.Verdict = Noisy
		before, after := pair.samples()
		if line.Tested {
			candidates = append(candidates, candidate{line: line, pValue: pValue(before, after)})
		} else if disjoint(before, after) {
			line.confirmChange()
		}
	}

	for _, c := range significant(candidates, tested) {
		c.line.confirmChange()
	}
	return lines
}

// newLine returns a pair's figures, with the verdict Same.
func newLine(pair casePair, tolerance float64) Line {
	before, after := pair.samples()
	line := Line{
		Series:    pair.after.name,
		Bytes:     pair.before.bytes,
		Before:    newSide(pair.before, before),
		After:     newSide(pair.after, after),
		Tested:    min(len(before), len(after)) >= minSamples,
		Tolerance: cmp.Or(tolerance, SingleTolerance),
		Verdict:   Same,
	}
	line.Change = line.Before.TimeUS/line.After.TimeUS - 1
	if line.Tested {
		line.Tolerance = cmp.Or(tolerance, TestedTolerance)
	}
	return line
}

func newSide(c measuredCase, samples []float64) Side {
	sorted := slices.Sorted(slices.Values(samples))
	quarter := len(sorted) / 4
	interquartileRange := sorted[len(sorted)-1-quarter] - sorted[quarter]
	return Side{
		TimeUS:  median(c.repeats),
		BusBW:   c.busBW,
		Samples: len(sorted),
		Spread:  interquartileRange / 2 / median(sorted),
	}
}

// withinTolerance reports whether neither side is slower than the other by more than the tolerance.
// It looks both ways so that swapping the files swaps the verdict.
func (l *Line) withinTolerance() bool {
	return l.Change >= -l.Tolerance && 1/(1+l.Change) >= 1-l.Tolerance
}

// confirmChange gives the line the verdict of a change that is not noise.
func (l *Line) confirmChange() {
	l.Verdict = Faster
	if l.Change < 0 {
		l.Verdict = Slower
	}
}

// samples returns the times to test. It prefers whole repeats, which vary as reruns do, to the iterations within one.
func (p casePair) samples() (before, after []float64) {
	repeats := min(len(p.before.repeats), len(p.after.repeats))
	iterations := min(len(p.before.iterations), len(p.after.iterations))
	if repeats < minSamples && iterations >= minSamples {
		return p.before.iterations, p.after.iterations
	}
	return p.before.repeats, p.after.repeats
}

// disjoint reports whether all of one set of samples lies below all of the other.
func disjoint(a, b []float64) bool {
	return slices.Max(a) < slices.Min(b) || slices.Max(b) < slices.Min(a)
}

// median differs from result.Median in taking the mean of the two values in the middle.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// pValue returns the probability that noise alone would make two sets of samples differ this much.
//
// A t-test needs few samples, but one outlier hides a change from it. A rank test withstands outliers, but needs more
// samples. So pValue takes the smaller of their two results, and doubles it to correct for making two tests.
func pValue(before, after []float64) float64 {
	constant := func(samples []float64) bool { return slices.Min(samples) == slices.Max(samples) }
	if constant(before) && constant(after) && before[0] != after[0] {
		return 0 // There is no noise at all, and the t-test has no answer for that.
	}

	a, b := logarithms(before), logarithms(after)
	tTest := benchmath.AssumeNormal.Compare(a, b)
	rankTest := benchmath.AssumeNothing.Compare(a, b)
	return 2 * min(tTest.P, rankTest.P)
}

func logarithms(times []float64) *benchmath.Sample {
	logs := make([]float64, len(times))
	for i, t := range times {
		logs[i] = math.Log(t)
	}
	return benchmath.NewSample(logs, &benchmath.DefaultThresholds)
}

// significant returns the candidates whose change is real, by the Benjamini-Hochberg procedure.
// Tested is the number of all tested cases. Those that are not candidates count as having a p-value of 1.
func significant(candidates []candidate, tested int) []candidate {
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.pValue, b.pValue) })
	n := len(candidates)
	for n > 0 && candidates[n-1].pValue > falseDiscoveryRate*float64(n)/float64(tested) {
		n--
	}
	return candidates[:n]
}
