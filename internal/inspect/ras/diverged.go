package ras

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// diverged gives the ranks that have launched other collectives than their peers, or nil if there are none.
//
// The ranks of a communicator launch the same sequence, so one may be behind another, but cannot also be ahead of it in
// another kind of collective. Of two sets of ranks that conflict so, the smaller is named, or both in a tie.
func (c jsonComm) diverged() []result.RASRank {
	alike := grouping.By(c.Ranks, func(rank jsonRank) string { return fmt.Sprint(rank.Counts) })

	var odd []result.RASRank
	for _, set := range alike {
		against := 0
		for _, other := range alike {
			if set[0].leads(other[0]) && other[0].leads(set[0]) {
				against += len(other)
			}
		}
		if against < len(set) {
			continue
		}
		for _, rank := range set {
			odd = append(odd, rank.who())
		}
	}
	return odd
}

// leads reports whether a rank has launched more of any kind of collective than another has.
func (r jsonRank) leads(other jsonRank) bool {
	for collective, count := range r.Counts {
		if count > other.Counts[collective] {
			return true
		}
	}
	return false
}
