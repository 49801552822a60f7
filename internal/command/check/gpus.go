package check

import (
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/model/placement"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// gpuChoice is the GPU of each rank that can have one.
type gpuChoice struct {
	placements map[int]nccl.Placement
	// blind lists the ranks that see no GPU, and surplus those that see only GPUs that others must have.
	blind, surplus []int
}

// chooseGPUs chooses as gpu.ChooseN does, except that a rank with no GPU does not fail the others.
// visible has the UUIDs that each rank sees. Where it can, a rank keeps the GPU that it had, or else takes that of its
// local rank, so that the loss of one rank moves no other to another rail.
func chooseGPUs(ranks []result.Rank, visible map[int][]string, share bool) gpuChoice {
	choice := gpuChoice{placements: map[int]nccl.Placement{}}
	owners := placement.Placement{}
	var slots, displaced, unplaced []*placement.Slot
	for _, rank := range ranks {
		slot := &placement.Slot{Process: rank.Rank, Visible: visible[rank.Rank], End: len(visible[rank.Rank])}
		usual := rank.GPUIndex
		if usual < 0 {
			usual = rank.LocalRank
		}
		switch {
		case len(slot.Visible) == 0:
			choice.blind = append(choice.blind, rank.Rank)
		case owners.PlaceAt(slot, usual):
			slots = append(slots, slot)
		default:
			displaced = append(displaced, slot)
		}
	}
	for _, slot := range displaced {
		switch {
		case owners.Place(slot, map[string]bool{}):
			slots = append(slots, slot)
		case share:
			unplaced = append(unplaced, slot)
		default:
			choice.surplus = append(choice.surplus, slot.Process)
		}
	}

	sharers := owners.Share(unplaced)
	most := slices.Max(append(slices.Collect(maps.Values(sharers)), 0))
	for _, slot := range append(slots, unplaced...) {
		choice.placements[slot.Process] = nccl.Placement{
			Process:     slot.Process,
			Index:       slot.Index,
			Sharers:     sharers[slot.UUID()],
			MostSharers: most,
		}
	}
	return choice
}
