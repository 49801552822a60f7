package hang

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// blameSkippedTransfer is for waits that end at ranks with no record. If one rank left out a send or a receive that its
// twins made, those waits are a part of the cycle that this closed. It reports whether there is such a rank.
func (j *job) blameSkippedTransfer(ends []*wait) bool {
	if !slices.ContainsFunc(j.channels, func(c *channel) bool { return c.pair != nil }) {
		return false
	}
	var culprits, twins []*rank
	var skipped shape
	for _, r := range j.ranks {
		if s, others := r.skippedTransfer(); len(others) >= 2 {
			culprits = append(culprits, r)
			skipped, twins = s, others
		}
	}
	if len(culprits) != 1 {
		return false
	}

	j.blame(result.Cause{
		Kind:    Unmatched,
		Summary: fmt.Sprintf("%s left out a %s that the ranks like it made", nameRanks(culprits), skipped.name),
		Evidence: []string{
			fmt.Sprintf("It launched the same operations as %s, but for that one.", human.Ranks(numbersOf(twins))),
			"The waits end at ranks with no record, which may only have waited in turn.",
		},
		Frames: culprits[0].lastFrames(),
		Fix:    cycleFix,
	}, culprits, ends)
	return true
}

// skippedTransfer gives a send or a receive that is all that the rank lacks of some twins' operations, and those twins.
func (r *rank) skippedTransfer() (skipped shape, twins []*rank) {
	for _, other := range r.neighbours() {
		number, parts := r.partsFrom(other)
		theirs, _ := other.shapeAt(number)
		isTransfer := theirs.name == activity.Send || theirs.name == activity.Receive
		if parts && isTransfer && (twins == nil || theirs == skipped) && r.isOneAheadOf(other, number) {
			skipped = theirs
			twins = append(twins, other)
		}
	}
	return skipped, distinctRanks(twins)
}

// isOneAheadOf reports whether, from a number on, each of the rank's operations is the other's next.
func (r *rank) isOneAheadOf(other *rank, from int64) bool {
	for number := from; ; number++ {
		own, hasOwn := r.shapeAt(number)
		theirs, hasTheirs := other.shapeAt(number + 1)
		if !hasOwn || !hasTheirs {
			return number > from
		}
		if own != theirs {
			return false
		}
	}
}
