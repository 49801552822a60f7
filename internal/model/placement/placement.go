// Package placement decides which GPU each rank takes, from the GPUs that each can see. GPUs are told apart by UUID, so
// the choice is also right when each process sees its own, or when containers share a machine.
package placement

// Slot stands for one GPU that a process needs.
type Slot struct {
	// Process is the process's rank, and Visible has the UUIDs of the GPUs that it sees, by CUDA index.
	Process int
	Visible []string
	// The slot may have any CUDA index from First up to, but not including, End.
	First, End int
	// Index is the one that it has been given.
	Index int
}

// Candidates returns the UUIDs of the GPUs that the slot may have.
func (s *Slot) Candidates() []string { return s.Visible[s.First:s.End] }

// UUID returns the UUID of the GPU that the slot has been given.
func (s *Slot) UUID() string { return s.Visible[s.Index] }

// Placement holds the slot that has each GPU to itself, by UUID.
type Placement map[string]*Slot

// Place gives s its first free GPU, or else moves other slots to make one free. This is the search for an augmenting
// path in a bipartite matching. It never leaves a machine, so its cost does not grow with the job.
//
// The GPUs that it tries to free are added to contested. If it fails, those are all taken by slots that can have no
// others.
func (p Placement) Place(s *Slot, contested map[string]bool) bool {
	for i, uuid := range s.Candidates() {
		if p[uuid] == nil {
			p.give(s, s.First+i)
			return true
		}
	}

	for i, uuid := range s.Candidates() {
		if contested[uuid] {
			continue
		}
		contested[uuid] = true
		if p.Place(p[uuid], contested) {
			p.give(s, s.First+i)
			return true
		}
	}
	return false
}

// PlaceAt gives s the GPU with an index, if it may have that and it is free. Place may yet move it.
func (p Placement) PlaceAt(s *Slot, index int) bool {
	if index < s.First || index >= s.End || p[s.Visible[index]] != nil {
		return false
	}
	p.give(s, index)
	return true
}

// give makes s the owner of the GPU that has this index in its process.
func (p Placement) give(s *Slot, index int) {
	s.Index = index
	p[s.UUID()] = s
}

// Share spreads the slots that could not be placed evenly over the GPUs. It gives the number of slots on each, by UUID.
func (p Placement) Share(unplaced []*Slot) map[string]int {
	sharers := map[string]int{}
	for uuid := range p {
		sharers[uuid] = 1
	}
	for _, s := range unplaced {
		s.Index = s.leastShared(sharers)
		sharers[s.UUID()]++
	}
	return sharers
}

// leastShared returns the index of the slot's first candidate with the fewest sharers.
func (s *Slot) leastShared(sharers map[string]int) int {
	best := s.First
	for index := s.First; index < s.End; index++ {
		if sharers[s.Visible[index]] < sharers[s.Visible[best]] {
			best = index
		}
	}
	return best
}
