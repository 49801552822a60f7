package history

import "math"

// fit describes figures as level until start, and then moved: at once, or evenly until their end.
type fit struct {
	shape      Shape
	start, end int
	// before is the level, and move is how far the last figure is from it. Both are logarithms.
	before, move float64
	sigmas       float64
}

func (f fit) change() float64 { return math.Expm1(f.move) }

// at gives the fitted logarithm of a figure.
func (f fit) at(i int) float64 {
	switch {
	case i < f.start:
		return f.before
	case f.shape == Step:
		return f.before + f.move
	}
	return f.before + f.move*float64(i-f.start+1)/float64(f.end-f.start)
}

// fitter fits any shape to a part of a track in constant time, by least squares.
type fitter struct {
	deviation float64
	// sums[i] adds up the first i figures, and moments[i] each of them times its index.
	sums, moments []float64
}

func newFitter(t *track) fitter {
	f := fitter{deviation: t.noise.deviation}
	f.sums = make([]float64, len(t.logs)+1)
	f.moments = make([]float64, len(t.logs)+1)
	for i, log := range t.logs {
		f.sums[i+1] = f.sums[i] + log
		f.moments[i+1] = f.moments[i] + float64(i)*log
	}
	return f
}

func (f fitter) mean(first, end int) float64 {
	return (f.sums[end] - f.sums[first]) / float64(end-first)
}

// fit takes the figures from first to end. It needs first < start < end.
func (f fitter) fit(shape Shape, first, start, end int) fit {
	// The shape is 0 before start, and 1 at the last figure. These are its sum, its squares, and its products.
	n, moved := float64(end-first), float64(end-start)
	sum, squares, products := moved, moved, f.sums[end]-f.sums[start]
	if shape == Drift {
		sum = (moved + 1) / 2
		squares = (moved + 1) * (2*moved + 1) / (6 * moved)
		products = (f.moments[end] - f.moments[start] - float64(start-1)*products) / moved
	}

	spread := squares - sum*sum/n
	move := (products - sum*f.mean(first, end)) / spread
	return fit{
		shape:  shape,
		start:  start,
		end:    end,
		before: f.mean(first, end) - move*sum/n,
		move:   move,
		sigmas: math.Abs(move) * math.Sqrt(spread) / f.deviation,
	}
}
