package gpu

import (
	"slices"

	"github.com/ncclrun/ncclrun/hosthash"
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

// slot stands for one GPU that a process needs.
type slot struct {
	rank       int
	visible    []string // The process's request.Visible.
	first, end int      // The slot may have any CUDA index from first up to, but not including, end.
	index      int      // The index that it has been given.
}

// candidates returns the UUIDs of the GPUs that the slot may have.
func (s *slot) candidates() []string { return s.visible[s.first:s.end] }

// uuid returns the UUID of the GPU that the slot has been given.
func (s *slot) uuid() string { return s.visible[s.index] }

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
	owners := matching{}
	var unplaced []*slot
	for _, s := range slots {
		contested := map[string]bool{}
		if owners.place(s, contested) {
			continue
		}
		if !share {
			return nil, shortageError(requests, slots, contested)
		}
		unplaced = append(unplaced, s)
	}

	// Spread the other slots evenly.
	sharers := map[string]int{}
	for uuid := range owners {
		sharers[uuid] = 1
	}
	for _, s := range unplaced {
		s.index = s.leastShared(sharers)
		sharers[s.uuid()]++
	}

	assignments := make([][]assignment, len(requests))
	for _, s := range slots {
		assignments[s.rank] = append(assignments[s.rank], assignment{index: s.index, sharers: sharers[s.uuid()]})
	}
	return assignments, nil
}

// slotsOf makes a slot for each GPU that is asked for, in rank order.
func slotsOf(requests []request) []*slot {
	var slots []*slot
	for rank, r := range requests {
		for i := range r.Count {
			s := &slot{rank: rank, visible: r.Visible, end: len(r.Visible)}
			if r.First != nil {
				s.first = (*r.First + i) % len(r.Visible) // It wraps around only when GPUs may be shared.
				s.end = s.first + 1
			}
			slots = append(slots, s)
		}
	}
	return slots
}

// leastShared returns the index of the slot's first candidate with the fewest sharers, which are counted by UUID.
func (s *slot) leastShared(sharers map[string]int) int {
	best := s.first
	for index := s.first; index < s.end; index++ {
		if sharers[s.visible[index]] < sharers[s.visible[best]] {
			best = index
		}
	}
	return best
}

// matching holds the slot that has each GPU, by UUID.
type matching map[string]*slot

// place gives s its first free GPU, or else moves other slots to make one free. This is the search for an augmenting
// path in a bipartite matching. It never leaves a machine, so its cost does not grow with the job.
//
// The GPUs that it tries to free are added to contested. If it fails, those are all taken by slots that can have no
// others.
func (m matching) place(s *slot, contested map[string]bool) bool {
	for i, uuid := range s.candidates() {
		if m[uuid] == nil {
			m.give(s, s.first+i)
			return true
		}
	}

	for i, uuid := range s.candidates() {
		if contested[uuid] {
			continue
		}
		contested[uuid] = true
		if m.place(m[uuid], contested) {
			m.give(s, s.first+i)
			return true
		}
	}
	return false
}

// give makes s the owner of the GPU that has this index in its process.
func (m matching) give(s *slot, index int) {
	s.index = index
	m[s.uuid()] = s
}
