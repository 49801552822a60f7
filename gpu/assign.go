package gpu

import (
	"slices"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/placement"
)

// request is what each process tells the others in ChooseN.
type request struct {
	Choice
	Host    hosthash.Host
	Visible []string // The UUIDs of the GPUs that it sees, by CUDA index.
	Mask    *string  // Its CUDA_VISIBLE_DEVICES, if that is set.
	Failure *failure
}

// assignment is a GPU that a process is to open.
type assignment struct {
	index   int // The GPU's CUDA index in that process.
	sharers int // The number of ranks on the GPU, over all processes.
}

// assign decides which GPUs each process opens, by rank. It depends on the requests alone, so every process reaches
// the same answer.
func assign(requests []request) ([][]assignment, error) {
	if err := firstFailure(requests); err != nil {
		return nil, err
	}
	share := !slices.ContainsFunc(requests, func(r request) bool { return !r.Share })
	if err := checkEachAlone(requests, share); err != nil {
		return nil, err
	}

	// Give as many slots as possible a GPU of their own.
	slots := slotsOf(requests)
	owners := placement.Placement{}
	var unplaced []*placement.Slot
	for _, s := range slots {
		contested := map[string]bool{}
		if owners.Place(s, contested) {
			continue
		}
		if !share {
			return nil, shortageError(requests, slots, contested)
		}
		unplaced = append(unplaced, s)
	}

	sharers := owners.Share(unplaced)
	assignments := make([][]assignment, len(requests))
	for _, s := range slots {
		assigned := assignment{index: s.Index, sharers: sharers[s.UUID()]}
		assignments[s.Process] = append(assignments[s.Process], assigned)
	}
	return assignments, nil
}

// slotsOf makes a slot for each GPU that is asked for, in rank order.
func slotsOf(requests []request) []*placement.Slot {
	var slots []*placement.Slot
	for rank, r := range requests {
		for i := range r.Count {
			s := &placement.Slot{Process: rank, Visible: r.Visible, End: len(r.Visible)}
			if r.First != nil {
				s.First = (*r.First + i) % len(r.Visible) // It wraps around only when GPUs may be shared.
				s.End = s.First + 1
			}
			slots = append(slots, s)
		}
	}
	return slots
}
