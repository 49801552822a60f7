// Package pattern computes the data that ranks send and the results that they must receive.
// Every value is a function of a Spec and an index, so nothing expected is ever stored.
//
// A run is a stretch of elements that one Spec describes. A Recipe turns the Spec into small tables of values, and
// sequence.h picks an entry of those for each element, by a hash of its index. The host and the GPU share that code.
//
// A reduction must give the same result in any order, so nothing may round or overflow. A narrow type then cannot hold
// a share from every rank. So the ranks are divided into teams, which take turns: for each element, one team is "on
// turn" and decides the result, while the other ranks send a value that leaves it alone. A rule makes those values for
// one type and operator. docs/verification.md has the details.
package pattern

import "github.com/ncclrun/ncclrun/internal/model/element"

// Scale is the factor by which MulSum multiplies a rank's input.
func Scale(rank int) int { return 1 + rank%2 }

// Kind says which sequence of values a Spec stands for.
type Kind uint8

const (
	// Moved is what Rank sends in a collective that copies: arbitrary bits, different for every rank.
	Moved Kind = iota
	// Input is Rank's share of a reduction over Ranks.
	Input
	// Reduced is Op applied to the Input of all Ranks.
	Reduced
)

// Spec describes the contents of a run of elements.
type Spec struct {
	Kind  Kind
	Type  element.Type
	Op    element.Op // Input and Reduced only
	Ranks int
	Rank  int    // Moved and Input only
	Round uint64 // every round has other values and other contributors
	First int64  // index in the sequence of the run's first element

	// Chunk, if not 0, cuts a Moved run into pieces of this many elements (a multiple of 16 bytes).
	// Piece k comes from Rank+k, and each piece starts again at First.
	Chunk int64

	// Inverted changes every element to one that Check rejects. It marks output not yet written.
	Inverted bool
}

// Mismatch is the outcome of a check. Its zero value is a pass.
type Mismatch struct {
	Count     int64  // wrong elements
	Index     int64  // the first of them, counted from the start of the run
	Want, Got uint64 // its bits
}
