package gpu

import (
	"slices"

	"github.com/ncclrun/ncclrun/hosthash"
)

// request is what each process tells the others.
type request struct {
	Choice
	Host    hosthash.Host
	Visible []string // UUIDs, by CUDA index
	Mask    *string  // CUDA_VISIBLE_DEVICES, if set
	Failure *failure
}

// seat is a GPU given to a process.
type seat struct{ index, sharers int }

// slot is one GPU that a process needs. It may have any index from first up to end.
type slot struct {
	rank       int
	visible    []string
	first, end int
	index      int
}

func (s *slot) candidates() []string { return s.visible[s.first:s.end] }

// assign gives every process its seats. It depends on the requests alone, so every process reaches the same answer.
func assign(requests []request) ([][]seat, error) {
	if err := firstFailure(requests); err != nil {
		return nil, err
	}
	share := !slices.ContainsFunc(requests, func(r request) bool { return !r.Share })
	if err := checkEachAlone(requests, share); err != nil {
		return nil, err
	}
	slots := slotsOf(requests)
	owners, load := matching{}, map[string]int{}
	var unseated []*slot
	for _, s := range slots {
		contested := map[string]bool{}
		if owners.place(s, contested) {
			continue
		}
		if !share {
			return nil, shortage(requests, slots, contested)
		}
		unseated = append(unseated, s)
	}
	for uuid := range owners {
		load[uuid] = 1
	}
	for _, s := range unseated {
		s.index = s.first
		for index := s.first; index < s.end; index++ {
			if load[s.visible[index]] < load[s.visible[s.index]] {
				s.index = index
			}
		}
		load[s.visible[s.index]]++
	}
	seats := make([][]seat, len(requests))
	for _, s := range slots {
		seats[s.rank] = append(seats[s.rank], seat{s.index, load[s.visible[s.index]]})
	}
	return seats, nil
}

func slotsOf(requests []request) []*slot {
	var slots []*slot
	for rank, r := range requests {
		for i := range r.Count {
			s := &slot{rank: rank, visible: r.Visible, end: len(r.Visible)}
			if r.First != nil {
				s.first = (*r.First + i) % len(r.Visible)
				s.end = s.first + 1
			}
			slots = append(slots, s)
		}
	}
	return slots
}

// matching holds the slot that has each GPU, by UUID.
type matching map[string]*slot

// place gives s its first free GPU, or else moves other slots to make one free.
// If that fails, contested holds GPUs that are all taken by slots that can have no others.
// The search never leaves a machine, so its cost does not grow with the job.
func (m matching) place(s *slot, contested map[string]bool) bool {
	at := slices.IndexFunc(s.candidates(), func(uuid string) bool { return m[uuid] == nil })
	if at < 0 {
		at = slices.IndexFunc(s.candidates(), func(uuid string) bool {
			if contested[uuid] {
				return false
			}
			contested[uuid] = true
			return m.place(m[uuid], contested)
		})
	}
	if at < 0 {
		return false
	}
	s.index = s.first + at
	m[s.visible[s.index]] = s
	return true
}
