package pattern

import "github.com/ncclrun/ncclrun/internal/model/element"

// extreme is the rule for max and min. The rank on turn sends the winner, and every other rank a value that loses.
// Values are drawn by their score, which runs from 0, for the value that loses to all others, up to best.
type extreme struct {
	t    element.Type
	op   element.Op
	best uint64
}

func newExtreme(t element.Type, op element.Op) extreme {
	if t.IsFloat() {
		return extreme{t: t, op: op, best: 2*normals(t) - 1}
	}
	return extreme{t: t, op: op, best: allBits(t)}
}

// normals counts t's positive normal values. Only normal values are used, because zeros, subnormals and NaNs compare
// differently from one device to another.
func normals(t element.Type) uint64 {
	leastNormal := uint64(1) << floatFormats[t].fraction
	return floatFormats[t].largest - leastNormal + 1
}

func (extreme) maxTeamSize() uint64                    { return 1 }
func (e extreme) winningScore(entry uint64) uint64     { return 1 + below(entry, e.best) }
func (e extreme) result(entry uint64) uint64           { return e.value(e.winningScore(entry)) }
func (e extreme) onTurn(entry uint64, _ member) uint64 { return e.result(entry) }

func (e extreme) offTurn(entry uint64, who member) uint64 {
	return e.value(below(mix(entry, uint64(who.rank)), e.winningScore(entry)))
}

// value gives the bits of the element with a score.
func (e extreme) value(score uint64) uint64 {
	ascending := score
	if e.op == element.Min {
		ascending = e.best - score
	}

	switch {
	case isSignedInt(e.t):
		return ascending ^ signBit(e.t)
	case !e.t.IsFloat():
		return ascending
	case ascending < normals(e.t): // The negative values come first.
		return signBit(e.t) | (floatFormats[e.t].largest - ascending)
	}
	return floatFormats[e.t].largest - (e.best - ascending)
}
