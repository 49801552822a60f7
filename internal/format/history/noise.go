package history

import (
	"math"

	"github.com/aclements/go-moremath/stats"
)

// noise is how much a track's figures vary by chance.
type noise struct {
	// deviation is that of one night's logarithm.
	deviation float64
	// freedom is the degrees of freedom of that estimate.
	freedom float64
	// mayWander says that there were too few figures to tell whether nights are independent.
	mayWander bool
}

// leastDeviation keeps figures that never vary from making any change infinitely sure.
const leastDeviation = 0.001

// medianOfNormal is the median size of a normal variable whose deviation is 1.
const medianOfNormal = 0.6745

// chance gives the probability that noise alone moves an estimate one way by so many standard errors.
func (n noise) chance(sigmas float64) float64 {
	const asGoodAsNormal = 1000
	if n.freedom > asGoodAsNormal {
		return stats.StdNormal.CDF(-sigmas)
	}
	return stats.TDist{V: n.freedom}.CDF(-sigmas)
}

// estimateNoise sets the noise of like tracks. One part's nights say too little for a test so far out in the tail, so
// each estimate is drawn toward that of all, as far as the parts prove to be alike in their noise.
func estimateNoise(tracks []*track) {
	if len(tracks) == 0 {
		return
	}
	estimateOwnNoise(tracks)
	pooled, between := pool(tracks)
	for _, t := range tracks {
		own := t.noise
		within := 2 / own.freedom // The variance of the logarithm of an estimated variance.
		if math.Log(own.deviation/pooled.deviation) > 1.5*math.Sqrt(within+between) {
			continue // It is noisier than the others, by three standard errors.
		}
		weight := between / (between + within)
		t.noise = noise{
			deviation: math.Sqrt(weight*own.deviation*own.deviation + (1-weight)*pooled.deviation*pooled.deviation),
			freedom:   min(own.freedom/weight, pooled.freedom),
		}
	}

	wander, isKnown := wanderOf(tracks)
	for _, t := range tracks {
		t.noise.deviation *= wander
		t.noise.mayWander = !isKnown
	}
}

// estimateOwnNoise goes by the differences from night to night, which a drift hardly moves. It leaves out the large
// ones, which are steps and outliers.
func estimateOwnNoise(tracks []*track) {
	const large = 4.5 / medianOfNormal

	differences := make([][]float64, len(tracks))
	typical := make([]float64, len(tracks))
	for i, t := range tracks {
		differences[i] = make([]float64, len(t.logs)-1)
		for k := range differences[i] {
			differences[i][k] = math.Abs(t.logs[k+1] - t.logs[k])
		}
		typical[i] = median(differences[i])
	}

	ofAll := median(append([]float64{}, typical...))
	for i, t := range tracks {
		var squares, count float64
		for _, difference := range differences[i] {
			if difference <= large*max(typical[i], ofAll) {
				squares += difference * difference
				count++
			}
		}
		// Neighbouring differences share a night, which costs a third of their freedom.
		t.noise = noise{deviation: max(leastDeviation, math.Sqrt(squares/count/2)), freedom: count * 2 / 3}
	}
}

// pool gives the noise of the tracks together, and how much the logarithms of their true variances vary.
func pool(tracks []*track) (pooled noise, between float64) {
	var deviations []float64
	for _, t := range tracks {
		deviations = append(deviations, t.noise.deviation)
	}
	limit := 3 * median(deviations)

	var squares float64
	var logs, withins []float64
	for _, t := range tracks {
		if own := t.noise; own.deviation <= limit {
			squares += own.freedom * own.deviation * own.deviation
			pooled.freedom += own.freedom
			logs = append(logs, 2*math.Log(own.deviation))
			withins = append(withins, 2/own.freedom)
		}
	}
	pooled.deviation = math.Sqrt(squares / pooled.freedom)
	return pooled, max(0, stats.Variance(logs)-mean(withins))
}

// wanderOf gives the factor by which the means of weeks vary more than independent nights would make them. Figures that
// wander and return would otherwise pass for declines. It goes by second differences, which a steady drift lacks.
func wanderOf(tracks []*track) (factor float64, isKnown bool) {
	const week, fewest, plenty = 7, 20, 200

	var bends []float64
	for _, t := range tracks {
		expected := t.noise.deviation * math.Sqrt(6.0/week)
		for end := len(t.logs); end >= 3*week; end -= week {
			weeks := t.logs[end-3*week : end]
			bend := mean(weeks[:week]) - 2*mean(weeks[week:2*week]) + mean(weeks[2*week:])
			bends = append(bends, math.Abs(bend)/expected)
		}
	}
	if len(bends) < fewest {
		return 1, false
	}

	// Nights are alike across the ends of weeks too, so longer means vary still more.
	ratio := median(bends) / medianOfNormal
	factor = math.Pow(ratio, 1.5)
	if len(bends) < plenty {
		const most = 4 // Among so few, a step that all share can pass for wandering.
		return max(1, min(factor, most)), false
	}
	if standardError := 1.4 / math.Sqrt(float64(len(bends))); ratio < 1+3*standardError {
		return 1, true
	}
	return factor, true
}

// wanderAround is wanderOf for one track, by what a fit leaves unexplained. If each night keeps a share r of the last
// one's error, those residuals have 1/(1-r) times the variance that the differences show, and long means
// (1+r)/(1-r) times that again. The share is limited, so that an earlier step cannot hide a large loss.
func wanderAround(t *track, f fit) float64 {
	const mostKept = 0.7

	var squares float64
	for i, log := range t.logs {
		squares += (log - f.at(i)) * (log - f.at(i))
	}
	ratio := squares / float64(len(t.logs)-2) / (t.noise.deviation * t.noise.deviation)
	kept := max(0, min(1-1/ratio, mostKept))
	return math.Sqrt(1+kept) / (1 - kept)
}
