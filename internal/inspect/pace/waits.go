package pace

import (
	"slices"
	"time"
)

// backToBack is the longest gap between two kernels of which the second was only queued behind the first.
const backToBack = 50 * time.Microsecond

// signs tell whether a collective blocks, which is to say that the GPU computes nothing until it ends. If so, the next
// operation keeps a steady distance from its end. If it runs beside the computation, that distance is from its start.
type signs struct {
	// overlapped counts the times, among those seen, that the next operation was ready before this one ended.
	seen, overlapped int
	// queued counts those of them in which it was of the same group, and began as this one ended.
	queued int
	// votes gains up to 1 for each step in which the end was the steadier, and loses as much for the start.
	votes float64
}

func (s *signs) add(more signs) {
	s.seen += more.seen
	s.overlapped += more.overlapped
	s.votes += more.votes
}

func (s signs) rests() bool { return 4*s.overlapped <= s.seen }

// isBacklog reports whether every rank had the next collective queued behind this one. A wait there is then no echo
// of a delay, but comes from the ranks' leaving this one at different times.
func (s signs) isBacklog() bool { return s.seen > 0 && s.queued == s.seen }

func (s signs) blocks() bool { return s.rests() && s.votes > 0 }

// slotted has a value for each slot of a process. A slot is the nth collective of a group in each step.
type slotted[T any] [][]T

func (s slotted[T]) at(group int32, nth int) *T {
	for len(s[group]) <= nth {
		s[group] = append(s[group], *new(T))
	}
	return &s[group][nth]
}

// eachCollective calls visit with the step, index and slot of each collective that could be matched to the others'.
func (p *process) eachCollective(visit func(s *step, operation int, group int32, nth int)) {
	counts := make([]int, len(p.Groups))
	for n := range p.steps {
		s := &p.steps[n]
		for i := s.from; i < s.to; i++ {
			if op := &p.Operations[i]; !op.IsPointToPoint() && p.meetingOf[i] >= 0 {
				visit(s, i, op.Group, counts[op.Group])
				counts[op.Group]++
			}
		}
		for i := s.from; i < s.to; i++ {
			counts[p.Operations[i].Group] = 0
		}
	}
}

// observeBlocking adds what a process shows to the signs of its meetings, so that all members judge by the same ones.
func (j *job) observeBlocking(p *process) {
	type distances struct{ fromEnd, fromStart time.Duration }
	before := make(slotted[distances], len(p.Groups))
	p.eachCollective(func(_ *step, i int, group int32, nth int) {
		op, next := &p.Operations[i], &p.Operations[i+1]
		if op.GPUStart == 0 || next.GPUStart == 0 {
			return
		}
		fromStart := time.Duration(next.GPUStart - op.GPUStart)
		fromEnd := fromStart - op.Duration
		s := &j.meetings[p.meetingOf[i]].signs
		s.seen++
		if next.Group == group && fromEnd.Abs() < backToBack {
			s.queued++
		}
		if fromEnd < 0 || next.Group == group && fromEnd < backToBack {
			s.overlapped++
			return
		}

		last := before.at(group, nth)
		endChange := (fromEnd - last.fromEnd).Abs().Seconds()
		startChange := (fromStart - last.fromStart).Abs().Seconds()
		if last.fromStart != 0 && endChange+startChange > 0 {
			s.votes += (startChange - endChange) / (startChange + endChange)
		}
		*last = distances{fromEnd, fromStart}
	})
}

// addWaits counts a delay once. Collectives that run beside the computation, as DDP's buckets do, each show the same
// delay again, so only the longest wait counts up to the next collective that blocks.
func (j *job) addWaits(p *process) {
	slots := make(slotted[signs], len(p.Groups))
	p.eachCollective(func(_ *step, i int, group int32, nth int) {
		slots.at(group, nth).add(j.meetings[p.meetingOf[i]].signs)
	})
	// A group that is never seen to block is taken to do so once in a step, unless it never rests.
	presumed := make([]int, len(slots))
	for group, own := range slots {
		presumed[group] = -1
		if !slices.ContainsFunc(own, signs.blocks) {
			presumed[group] = slices.IndexFunc(own, signs.rests)
		}
	}

	longest := make([]time.Duration, len(slots))
	carried := make([]time.Duration, len(slots))
	hasBlocked := make([]bool, len(slots))
	p.eachCollective(func(s *step, i int, group int32, nth int) {
		shortest := j.shortest(p, i)
		s.shortest += shortest.Seconds()
		s.unseenTurns += j.unseenTurns(p, i).Seconds()
		wait := p.Operations[i].Duration - shortest
		if hasBlocked[group] {
			s.firstWaits += wait.Seconds()
		}
		wait += carried[group]
		carried[group] = 0
		if j.meetings[p.meetingOf[i]].signs.isBacklog() {
			carried[group] = wait
		}
		longest[group] = max(longest[group], wait)
		hasBlocked[group] = slots[group][nth].blocks() || nth == presumed[group]
		if hasBlocked[group] {
			s.waits += longest[group].Seconds()
			longest[group] = 0
			carried[group] = 0
		}
	})
}
