package pattern

import "github.com/ncclrun/ncclrun/internal/model/element"

// extreme serves max and min: the rank on turn wins, and every other loses outright.
// Values are drawn by their standing, from 0 for the worst to best.
type extreme struct {
	t    element.Type
	op   element.Op
	best uint64
}

func newExtreme(t element.Type, op element.Op) extreme {
	if t.IsFloat() {
		return extreme{t, op, 2*normals(t) - 1}
	}
	return extreme{t, op, allBits(t)}
}

// normals counts t's positive normal values. Zeros, subnormals and NaNs compare differently from one device to another.
func normals(t element.Type) uint64 { return layouts[t].largest - 1<<layouts[t].fraction + 1 }

func (extreme) teamSize() uint64                       { return 1 }
func (e extreme) winner(entry uint64) uint64           { return 1 + below(entry, e.best) }
func (e extreme) result(entry uint64) uint64           { return e.value(e.winner(entry)) }
func (e extreme) onTurn(entry uint64, _ member) uint64 { return e.result(entry) }

func (e extreme) offTurn(entry uint64, who member) uint64 {
	return e.value(below(mix(entry, uint64(who.rank)), e.winner(entry)))
}

func (e extreme) value(standing uint64) uint64 {
	ascending := standing
	if e.op == element.Min {
		ascending = e.best - standing
	}
	switch {
	case isSignedInt(e.t):
		return ascending ^ signBit(e.t)
	case !e.t.IsFloat():
		return ascending
	case ascending < normals(e.t):
		return signBit(e.t) | (layouts[e.t].largest - ascending)
	}
	return layouts[e.t].largest - (e.best - ascending)
}
