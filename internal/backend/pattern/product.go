package pattern

import "github.com/ncclrun/ncclrun/internal/model/element"

// factors is how many numbers make up a product, none of them 1. Four keep every partial product in range of an 8-bit float.
const factors = 4

// productOf multiplies the factors that a member sends: its own and, for the first, those of a short team's empty places.
func productOf[T uint64 | float64](entry uint64, who member, factor func(random, place uint64) T) T {
	product := factor(mix(entry, who.place), who.place)
	for place := who.of; who.place == 0 && place < factors; place++ {
		product *= factor(mix(entry, place), place)
	}
	return product
}

// alone sends every factor.
var alone = member{of: 1}

// intProduct wraps around. Only one factor is even, and only once, so no product collapses to zero.
type intProduct struct{}

func (intProduct) teamSize() uint64              { return factors }
func (intProduct) offTurn(uint64, member) uint64 { return 1 }
func (p intProduct) result(entry uint64) uint64  { return p.onTurn(entry, alone) }

func (intProduct) onTurn(entry uint64, who member) uint64 {
	return productOf(entry, who, func(random, place uint64) uint64 {
		if place == 0 {
			return random<<2 | 2
		}
		return random | 3
	})
}

// floatProduct never rounds: all factors but the first are powers of two.
type floatProduct struct{ t element.Type }

func (floatProduct) teamSize() uint64                { return factors }
func (p floatProduct) offTurn(uint64, member) uint64 { return Encode(p.t, 1) }
func (p floatProduct) result(entry uint64) uint64    { return p.onTurn(entry, alone) }

func (p floatProduct) onTurn(entry uint64, who member) uint64 {
	fraction := layouts[p.t].fraction
	return Encode(p.t, productOf(entry, who, func(random, place uint64) float64 {
		if place != 0 {
			return [...]float64{2, -2, 0.5, -0.5}[random%4]
		}
		significand := 1<<fraction + 1 + below(random, 1<<fraction-1)
		return float64(significand) * pow2(int(random%5)-2-fraction)
	}))
}
