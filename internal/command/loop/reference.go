package loop

// multiplier matches the kernels'. It is odd, so no step forgets anything of the one before.
const multiplier = 1664525

// start is an element's first value. It is a row's part plus a rank's, plus a scrambled column.
func start(rank, row, column int) uint32 {
	c := uint32(column)
	return uint32(row)*0x9e3779b1 + uint32(rank)*0x85ebca77 + (c^c>>3)*(c|1)*0xc2b2ae3d
}

// reference is the outcome by the host's arithmetic. A step is linear, so the whole run folds into a few factors and the
// host need not touch every element at every step.
type reference struct {
	// An element ends as scale*start + added.of(s), and a row's total as total.of(s), where s is the sum of the row's
	// first values over all ranks.
	scale        uint32
	added, total affine
	sumOfRowZero uint32
	elements     uint32 // in a row, over all ranks
}

type affine struct{ times, plus uint32 }

func (a affine) of(s uint32) uint32 { return a.times*s + a.plus }

func newReference(ranks, columns, steps int) reference {
	r := reference{scale: 1, elements: uint32(ranks) * uint32(columns)}
	for column := range columns {
		r.sumOfRowZero += uint32(ranks) * start(0, 0, column)
	}
	for rank := range ranks {
		r.sumOfRowZero += uint32(columns) * start(rank, 0, 0)
	}
	for range steps { // totals start at zero
		r.scale *= multiplier
		r.added = affine{multiplier*r.added.times + 2*r.total.times, multiplier*r.added.plus + 2*r.total.plus + 1}
		r.total = affine{r.scale + r.elements*r.added.times, r.elements * r.added.plus}
	}
	return r
}

// countWrong takes a rank's elements and totals at the end.
func (r reference) countWrong(rank int, x, totals []uint32) (wrong int64) {
	columns := len(x) / len(totals)
	for row, total := range totals {
		s := r.sumOfRowZero + r.elements*start(0, row, 0)
		if total != r.total.of(s) {
			wrong++
		}
		for column, value := range x[row*columns:][:columns] {
			if value != r.scale*start(rank, row, column)+r.added.of(s) {
				wrong++
			}
		}
	}
	return wrong
}
