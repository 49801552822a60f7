package pace

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// This file lengthens the operations whose ends NCCL reports early, and whose waits would else pass for the rank's own
// work. Such an operation lasts at least until the latest end that any of its ranks reported. To compare those ends,
// the clocks of a group's GPUs are set by each other.

// These are what a sample is taken to lose in precision, as a share of its distance in time.
const (
	// clockDrift bounds how fast two clocks drift apart.
	clockDrift = 1e-4
	// anchorAging is far more, so that each step has its own anchor. The chance error of one that served them all
	// would make some rank seem late in every step.
	anchorAging = 0.02
)

// part is one member's share of a meeting. Its times are nanoseconds by that member's GPU.
type part struct {
	*activity.Operation
	member int
	// gap is the time since the last end in the group, and room the time to the next start. Each is -1 if unknown.
	gap, room int64
	// offset turns its times into those of a clock that all the meeting's parts share.
	offset int64
}

func (p *part) end() int64 { return p.GPUStart + int64(p.Duration) }

func endsEarly(p *part) bool { return p.EndsEarly }

func hasEarlyEnds(record *activity.Record) bool {
	return slices.ContainsFunc(record.Operations, func(op activity.Operation) bool { return op.EndsEarly })
}

func (j *job) extendEarlyEnds() {
	for _, g := range j.groups {
		if !g.hasEarlyEnds {
			continue
		}
		byMember, byMeeting := g.timedParts()
		meetings := make([][]*part, 0, len(byMeeting))
		for _, at := range slices.Sorted(maps.Keys(byMeeting)) {
			meetings = append(meetings, byMeeting[at])
		}

		isAligned := true
		if g.isOnOneHost() {
			alignByHost(byMember)
		} else {
			isAligned = alignByMeetings(meetings, len(g.members))
		}
		for _, parts := range meetings {
			extend(parts, isAligned)
		}
	}
}

// timedParts gives the group's operations that have GPU times, in the order of each member's launches.
func (g *group) timedParts() (byMember [][]*part, byMeeting map[int32][]*part) {
	byMember = make([][]*part, len(g.members))
	byMeeting = map[int32][]*part{}
	for n, m := range g.members {
		var previous *part
		for i := range m.Operations {
			op := &m.Operations[i]
			if op.Group != m.index || !isTimed(op) || op.GPUStart == 0 || m.meetingOf[i] < 0 {
				continue
			}
			p := &part{Operation: op, member: n, gap: -1, room: -1}
			// The operations of one kernel overlap, and say nothing of each other.
			if previous != nil && p.GPUStart >= previous.end() {
				p.gap = p.GPUStart - previous.end()
				previous.room = p.gap
			}
			previous = p
			byMember[n] = append(byMember[n], p)
			byMeeting[m.meetingOf[i]] = append(byMeeting[m.meetingOf[i]], p)
		}
	}
	return byMember, byMeeting
}

func (g *group) isOnOneHost() bool {
	host := g.members[0].Host
	return host != "" && !slices.ContainsFunc(g.members, func(m member) bool { return m.Host != host })
}

// alignByHost sets each GPU's clock by the host's, at the ends that the host saw most promptly.
func alignByHost(byMember [][]*part) {
	for _, parts := range byMember {
		times := make([]int64, len(parts))
		offsets := make([]int64, len(parts))
		for i, p := range parts {
			times[i] = p.end()
			offsets[i] = p.Finished - p.end()
		}
		for i, best := range leastNearby(times, offsets, clockDrift) {
			parts[i].offset = offsets[best]
		}
	}
}

// anchor is a moment that all of a group's members saw at about the same time.
type anchor struct {
	// seen has that moment by each member's clock, and doubt is by how much they may truly have differed.
	seen  []int64
	doubt int64
}

// anchorOf gives the end of a collective if that is true. Otherwise it gives the start, which is common if the
// collective follows promptly on the one before, and no rank is seen to wait in it.
func anchorOf(parts []*part, members int) (a anchor, isAnchor bool) {
	if len(parts) != members || !parts[0].NeedsAll() {
		return anchor{}, false
	}
	a.seen = make([]int64, members)
	if !slices.ContainsFunc(parts, endsEarly) {
		for _, p := range parts {
			a.seen[p.member] = p.end()
		}
		return a, true
	}

	for _, p := range parts {
		a.seen[p.member] = p.GPUStart
	}
	promptest := slices.MinFunc(parts, func(a, b *part) int { return cmp.Compare(a.gap, b.gap) })
	longest := slices.MaxFunc(parts, func(a, b *part) int { return cmp.Compare(a.Duration, b.Duration) })
	a.doubt = promptest.gap + int64(longest.Duration)
	return a, promptest.gap >= 0
}

// alignByMeetings sets the clocks by the firmest anchor near each meeting. It reports whether there is any.
func alignByMeetings(meetings [][]*part, members int) bool {
	var anchors []anchor
	for _, parts := range meetings {
		if a, isAnchor := anchorOf(parts, members); isAnchor {
			anchors = append(anchors, a)
		}
	}
	if len(anchors) == 0 {
		return false
	}
	slices.SortStableFunc(anchors, func(a, b anchor) int { return cmp.Compare(a.seen[0], b.seen[0]) })
	times := make([]int64, len(anchors))
	doubts := make([]int64, len(anchors))
	for i, a := range anchors {
		times[i] = a.seen[0]
		doubts[i] = a.doubt
	}

	firmest := leastNearby(times, doubts, anchorAging)
	for _, parts := range meetings {
		next, _ := slices.BinarySearchFunc(anchors, parts[0], func(a anchor, p *part) int {
			return cmp.Compare(a.seen[p.member], p.GPUStart)
		})
		chosen := anchors[firmest[min(next, len(anchors)-1)]]
		for _, p := range parts {
			p.offset = -chosen.seen[p.member]
		}
	}
	return true
}

// leastNearby gives, for each of the ascending times, the index of the value that is least once a share of its
// distance in time is added.
func leastNearby(times, values []int64, share float64) []int {
	best := make([]int, len(times))
	consider := func(i, rival int) {
		cost := func(n int) int64 { return values[n] + int64(share*math.Abs(float64(times[i]-times[n]))) }
		if cost(rival) < cost(best[i]) {
			best[i] = rival
		}
	}
	for i := range best {
		best[i] = i
		consider(i, best[max(i-1, 0)])
	}
	for i := len(best) - 2; i >= 0; i-- {
		consider(i, best[i+1])
	}
	return best
}

// extend lengthens a meeting's early ends to its latest one. If the clocks are not aligned, it takes their times away.
func extend(parts []*part, isAligned bool) {
	latest := parts[0].end() + parts[0].offset
	for _, p := range parts {
		latest = max(latest, p.end()+p.offset)
	}
	for _, p := range parts {
		unseen := latest - p.end() - p.offset
		switch {
		case !p.EndsEarly:
		case !isAligned:
			p.Duration = 0
		case p.room >= 0:
			p.Duration += time.Duration(min(unseen, p.room))
		default:
			p.Duration += time.Duration(unseen)
		}
	}
}
