package check

import (
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/model/placement"
)

// gpuChoice is the GPU of each rank that can have one.
type gpuChoice struct {
	placements map[int]nccl.Placement
	// blind lists the ranks that see no GPU, and surplus those that see only GPUs that others must have.
	blind, surplus []int
}

// chooseGPUs chooses as gpu.ChooseN does, except that a rank with no GPU does not fail the others.
// visible has the UUIDs that each rank sees.
func chooseGPUs(ranks []int, visible map[int][]string, share bool) gpuChoice {
	choice := gpuChoice{placements: map[int]nccl.Placement{}}
	owners := placement.Placement{}
	var slots, unplaced []*placement.Slot
	for _, rank := range ranks {
		slot := &placement.Slot{Process: rank, Visible: visible[rank], End: len(visible[rank])}
		switch {
		case len(slot.Visible) == 0:
			choice.blind = append(choice.blind, rank)
		case owners.Place(slot, map[string]bool{}):
			slots = append(slots, slot)
		case share:
			unplaced = append(unplaced, slot)
		default:
			choice.surplus = append(choice.surplus, rank)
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
