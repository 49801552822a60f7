package loop

// multiplier is MULTIPLIER in kernels.cu. It is odd, so a step loses no information, and an error lasts to the end.
const multiplier = 1664525

// firstValue is an element's value before the first step. It is a plain sum of a part for the row, one for the rank
// and one for the column, so that the reference can add up a row without visiting its elements.
func firstValue(rank, row, column int) uint32 {
	c := uint32(column)
	scrambledColumn := (c ^ c>>3) * (c | 1) * 0xc2b2ae3d
	return uint32(row)*0x9e3779b1 + uint32(rank)*0x85ebca77 + scrambledColumn
}

// reference is the right outcome of the loop, by the host's arithmetic. A step is linear, so all the steps fold into a
// few factors, and the host need not update every element at every step.
//
// Let s be the sum of a row's first values over all the ranks. An element of that row then ends as
// scale*firstValue + added.of(s), and the row's total as total.of(s).
type reference struct {
	scale        uint32
	added, total affine
	// sumOfRowZero is s for row 0, and rowElements counts the elements of a row over all the ranks.
	sumOfRowZero uint32
	rowElements  uint32
}

// affine is the function times*s + plus.
type affine struct{ times, plus uint32 }

func (a affine) of(s uint32) uint32 { return a.times*s + a.plus }

func newReference(ranks, columns, steps int) reference {
	r := reference{scale: 1, rowElements: uint32(ranks) * uint32(columns)}
	for column := range columns {
		r.sumOfRowZero += uint32(ranks) * firstValue(0, 0, column)
	}
	for rank := range ranks {
		r.sumOfRowZero += uint32(columns) * firstValue(rank, 0, 0)
	}

	// A step turns x into multiplier*x + 2*total + 1. The totals start at zero.
	for range steps {
		r.scale *= multiplier
		r.added = affine{
			times: multiplier*r.added.times + 2*r.total.times,
			plus:  multiplier*r.added.plus + 2*r.total.plus + 1,
		}
		r.total = affine{
			times: r.scale + r.rowElements*r.added.times,
			plus:  r.rowElements * r.added.plus,
		}
	}
	return r
}

// countWrong counts those of a rank's elements and totals, after the last step, that differ from the reference.
func (r reference) countWrong(rank int, x, totals []uint32) int64 {
	columns := len(x) / len(totals)
	var wrong int64
	for row, total := range totals {
		s := r.sumOfRowZero + r.rowElements*firstValue(0, row, 0)
		if total != r.total.of(s) {
			wrong++
		}
		for column, value := range x[row*columns:][:columns] {
			if value != r.scale*firstValue(rank, row, column)+r.added.of(s) {
				wrong++
			}
		}
	}
	return wrong
}
