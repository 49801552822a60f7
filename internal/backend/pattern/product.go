package pattern

import "github.com/ncclrun/ncclrun/internal/model/element"

// factors is how many numbers make up a product, none of them 1. With four, every partial product stays within the
// range of an 8-bit float.
const factors = 4

// productOf multiplies the factors that a member sends. There is a factor for each place in a full team. In a smaller
// team, the first member also sends those of the empty places.
func productOf[T uint64 | float64](entry uint64, who member, factor func(random, place uint64) T) T {
	product := factor(mix(entry, who.place), who.place)
	if who.place == 0 {
		for place := who.teamSize; place < factors; place++ {
			product *= factor(mix(entry, place), place)
		}
	}
	return product
}

// soleMember is a team of one, which sends the whole product.
func soleMember() member { return member{teamSize: 1} }

// intProduct is the rule for a product of integers, which wraps around. Only the first factor is even, and it is not a
// multiple of 4, so no product wraps to zero.
type intProduct struct{}

func (intProduct) maxTeamSize() uint64           { return factors }
func (intProduct) offTurn(uint64, member) uint64 { return 1 }
func (p intProduct) result(entry uint64) uint64  { return p.onTurn(entry, soleMember()) }

func (intProduct) onTurn(entry uint64, who member) uint64 {
	return productOf(entry, who, func(random, place uint64) uint64 {
		if place == 0 {
			return random<<2 | 2
		}
		return random | 3
	})
}

// floatProduct is the rule for a product of floats. It never rounds: all factors but the first are powers of two.
type floatProduct struct{ t element.Type }

func (floatProduct) maxTeamSize() uint64             { return factors }
func (p floatProduct) offTurn(uint64, member) uint64 { return Encode(p.t, 1) }
func (p floatProduct) result(entry uint64) uint64    { return p.onTurn(entry, soleMember()) }

func (p floatProduct) onTurn(entry uint64, who member) uint64 {
	fraction := floatFormats[p.t].fraction
	return Encode(p.t, productOf(entry, who, func(random, place uint64) float64 {
		if place != 0 {
			return [...]float64{2, -2, 0.5, -0.5}[random%4]
		}

		// The significand lies strictly between 1 and 2, and the exponent is from -2 to 2.
		significand := 1<<fraction + 1 + below(random, 1<<fraction-1)
		exponent := int(random%5) - 2
		return float64(significand) * pow2(exponent-fraction)
	}))
}
