package simjob

import (
	"math/bits"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// These are in bytes for each nanosecond, which is GB/s.
const (
	hostBandwidth    = 200
	networkBandwidth = 25
)

// meeting is a collective that some of its members have started.
type meeting struct {
	call     *call
	arrived  int
	latest   int64
	diesAt   int64
	isJammed bool
}

// join has a rank start a collective. The last to start it ends it for all.
func (r *run) join(k *rank, which int, at int64) {
	position := k.streams[which].position
	c := &k.kernels[position%lead].calls[0]
	first := r.Layout.first(k.id, c.axis)
	m := &r.meetings[c.axis][first]
	if m.arrived == 0 {
		*m = meeting{call: c, diesAt: never}
	}
	m.arrived++
	m.latest = max(m.latest, at)
	m.diesAt = min(m.diesAt, k.diesAt)
	if c != m.call && *c != *m.call || k.id == r.culprit && position == r.fault.jams {
		m.isJammed = true
	}
	size, stride := r.Layout.shape(c.axis)
	if m.arrived < size || m.isJammed {
		return
	}

	endsAt := m.latest + r.transferTime(c, &r.ranks[first], which, size, stride)
	if endsAt >= m.diesAt {
		return
	}
	m.arrived = 0
	for place := range size {
		member := &r.ranks[first+place*stride]
		leaving := r.upTo(5*time.Microsecond, forLeaving, member.id, member.streams[which].position)
		r.finish(member, which, endsAt+leaving)
	}
}

// end numbers a rank's four ends: it sends to, and receives from, the stages on both sides.
func end(sends bool, direction int) int {
	if sends {
		return direction + 1
	}
	return direction + 2
}

// offer has a rank start a send or a receive. The second of the two ends to start ends both.
func (r *run) offer(k *rank, c call, at int64) {
	sends := c.name == activity.Send
	peer := &r.ranks[r.Layout.neighbour(k.id, c.direction)]
	waiting := &peer.offers[end(!sends, -c.direction)]
	if *waiting == 0 {
		k.offers[end(sends, c.direction)] = at
		return
	}
	_, stride := r.Layout.shape(pipeline)
	endsAt := max(at, *waiting) + r.transferTime(&c, &r.ranks[min(k.id, peer.id)], mainStream, 2, stride)
	*waiting = 0
	if endsAt < min(k.diesAt, peer.diesAt) {
		r.finish(k, mainStream, endsAt)
		r.finish(peer, mainStream, endsAt)
	}
}

// transferTime is how long a call takes once all have started it. Its ranks are evenly spaced from the first.
func (r *run) transferTime(c *call, first *rank, which, size, stride int) int64 {
	bytes := float64(c.bytes)
	if c.direction == 0 {
		bytes *= float64(size-1) / float64(size)
	}
	if c.name == activity.AllReduce {
		bytes *= 2
	}
	position := first.streams[which].position
	hops := float64(bits.Len(uint(size)))
	noise := r.around(0.05, forTransfer, first.id, position)
	if r.Layout.host(first.id) == r.Layout.host(first.id+(size-1)*stride) {
		return int64(noise * (hops*float64(3*time.Microsecond) + bytes/hostBandwidth))
	}

	if r.fault.slowdown != 1 && position/len(first.program) >= r.fault.fromStep {
		for place := range size {
			if r.Layout.host(first.id+place*stride) == r.Layout.host(r.culprit) {
				bytes *= r.fault.slowdown
				break
			}
		}
	}
	return int64(noise * (hops*float64(10*time.Microsecond) + bytes/networkBandwidth))
}
