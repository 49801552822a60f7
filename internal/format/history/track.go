package history

import (
	"math"
	"slices"
)

// track is a series as it is tested: the logarithms of the figures that count, in time order.
type track struct {
	series  int // an index of History.Series, or -1 for the level of like parts
	host    string
	measure Measure
	nights  []int32
	logs    []float64
	noise   noise
	// alone says that tonight had too few like hosts to give a level.
	alone bool
}

func (t *track) add(night int32, log float64) {
	t.nights = append(t.nights, night)
	t.logs = append(t.logs, log)
}

// reaches reports whether the track ends on a night, and has enough of a past before it.
func (t *track) reaches(night int) bool {
	return len(t.nights) > MinNights && int(t.nights[len(t.nights)-1]) == night
}

func (t *track) startAt(i int) {
	t.nights = t.nights[i:]
	t.logs = t.logs[i:]
}

// without gives the track without so many of its latest figures.
func (t *track) without(latest int) *track {
	shorter := *t
	shorter.nights = t.nights[:len(t.nights)-latest]
	shorter.logs = t.logs[:len(t.logs)-latest]
	return &shorter
}

// dip is a run of nights far below those around them. Its depth is the least of theirs, in deviations.
type dip struct {
	nights int
	depth  float64
}

// dropOutliers removes the figures that are far from their neighbours, and gives the depths of the low ones.
// It keeps those that end the track, since they may be the start of a step.
func (t *track) dropOutliers() (recovered []float64, latest dip) {
	const window, far = 7, 4.0

	n := len(t.logs)
	depths := make([]float64, n)
	var around [window]float64
	for i, log := range t.logs {
		first := max(0, min(i-window/2, n-window))
		neighbours := around[:copy(around[:], t.logs[first:])]
		depths[i] = (median(neighbours) - log) / t.noise.deviation
	}

	end := n
	for end > 0 && depths[end-1] > far {
		end--
	}
	if end < n {
		latest = dip{nights: n - end, depth: slices.Min(depths[end:])}
	}

	kept := 0
	for i, depth := range depths {
		if i < min(end, n-1) && math.Abs(depth) > far {
			if depth > 0 {
				recovered = append(recovered, depth)
			}
			continue
		}
		t.nights[kept] = t.nights[i]
		t.logs[kept] = t.logs[i]
		kept++
	}
	t.nights = t.nights[:kept]
	t.logs = t.logs[:kept]
	return recovered, latest
}

// median sorts the values, of which there must be some.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
