package pace

import (
	"cmp"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// payloadBytes is the least size of an operation that moves a model's data, and not a loss or a flag.
const payloadBytes = 64 << 10

// job is the records, with each operation matched to those of the other ranks.
type job struct {
	processes []*process
	groups    []*group
	channels  []*channel
	series    []*series
	meetings  []meeting
}

// process is a record with what has been worked out from it.
type process struct {
	*activity.Record
	// groups has the job's group for each of the record's.
	groups                    []*group
	hasSeveralGPUs, sharesGPU bool
	// kinds are the distinct operations. kindOf has each operation's index among them, and meetingOf among the job's
	// meetings, or -1 if its sequence is unknown.
	kinds             []kind
	kindOf, meetingOf []int32
	steps             []step
	// turns has how long each operation waited for a shared GPU.
	turns []time.Duration
	// hasStarts says that the steps were timed by the GPU, and not by the launches.
	hasStarts bool
}

// kind is the operations of one process that have the same group, name, size and peer.
type kind struct {
	signature
	series *series
	count  int
}

type signature struct {
	name        string
	bytes       int64
	group, peer int32
}

func (s signature) isPointToPoint() bool {
	return s.name == activity.Send || s.name == activity.Receive
}

// group is a communicator, with the members that left a record.
type group struct {
	name, description string
	size              int
	members           []member
	hasEarlyEnds      bool
}

type member struct {
	*process
	place int
	// index is that of the group among the process's.
	index int32
}

func (g *group) isComplete() bool { return len(g.members) >= g.size }

// channel is what carries operations: a group for its collectives, or one direction between two of its members.
type channel struct {
	channelKey
	// ends are the processes that recorded an operation on it.
	ends   []*process
	series []*series
}

type channelKey struct {
	group    *group
	isLink   bool
	from, to int
}

func (c *channel) size() int {
	if c.isLink {
		return 2
	}
	return c.group.size
}

func (c *channel) isComplete() bool { return len(c.ends) >= c.size() }

// series is the operations of one channel that have the same name and size. A receive counts as its send.
type series struct {
	seriesKey
	meetings []int32
	// mostRecorded is the largest number of its operations in one record.
	mostRecorded int
	// endsEarly says that some of its ends were reported early, so that its times are too short.
	endsEarly bool
}

type seriesKey struct {
	channel *channel
	name    string
	bytes   int64
}

func (s *series) count() int { return max(len(s.meetings), s.mostRecorded) }

// meeting is one operation, as all the ranks that take part in it saw it.
type meeting struct {
	sequence int64
	// shortest is the time of the rank that came last, among the timed ones.
	shortest time.Duration
	// quickestTurn is the shortest wait of any of them for a shared GPU.
	quickestTurn time.Duration
	timed        int
	signs        signs
}

func isTimed(op *activity.Operation) bool { return op.State == activity.Completed && op.Duration > 0 }

// indexer finds the parts of a job by their keys while it is built.
type indexer struct {
	*job
	groupAt   map[groupKey]*group
	channelAt map[channelKey]*channel
	seriesAt  map[seriesKey]*series
	meetingAt map[meetingKey]int32
}

type groupKey struct {
	name string
	size int
}

type meetingKey struct {
	series   *series
	sequence int64
}

// index corrects the times that NCCL reports early, and times by their hosts the processes on the shared GPUs.
func index(records []*activity.Record, shared map[string]bool) *job {
	x := indexer{
		job:       &job{},
		groupAt:   map[groupKey]*group{},
		channelAt: map[channelKey]*channel{},
		seriesAt:  map[seriesKey]*series{},
		meetingAt: map[meetingKey]int32{},
	}
	byRank := func(a, b *activity.Record) int { return cmp.Compare(a.Rank, b.Rank) }
	for _, record := range slices.SortedStableFunc(slices.Values(records), byRank) {
		p := &process{Record: record, sharesGPU: shared[record.GPU]}
		if p.sharesGPU || hasEarlyEnds(record) {
			own := *record // Its times are corrected, and the caller's stay as they are.
			own.Operations = slices.Clone(record.Operations)
			p.Record = &own
		}
		if p.sharesGPU {
			p.timeByHost()
		}
		x.processes = append(x.processes, p)
		x.addGroups(p)
		x.addOperations(p)
	}
	x.extendEarlyEnds()
	x.timeMeetings()
	for _, s := range x.series {
		slices.SortFunc(s.meetings, func(a, b int32) int {
			return cmp.Compare(x.meetings[a].sequence, x.meetings[b].sequence)
		})
	}
	return x.job
}

func (x *indexer) addGroups(p *process) {
	for i, own := range p.Groups {
		key := groupKey{own.Name, own.Size}
		g := x.groupAt[key]
		if g == nil {
			g = &group{name: own.Name, description: own.Description, size: own.Size}
			x.groupAt[key] = g
			x.groups = append(x.groups, g)
		}
		if len(g.members) > 0 && g.members[len(g.members)-1].process == p {
			p.hasSeveralGPUs = true
		}
		g.members = append(g.members, member{p, own.Place, int32(i)})
		p.groups = append(p.groups, g)
	}
}

func (x *indexer) addOperations(p *process) {
	kindAt := map[signature]int32{}
	p.kindOf = make([]int32, len(p.Operations))
	p.meetingOf = make([]int32, len(p.Operations))
	for i := range p.Operations {
		op := &p.Operations[i]
		key := signature{name: op.Name, bytes: op.Bytes, group: op.Group}
		if op.IsPointToPoint() {
			key.peer = op.Peer
		}
		at, known := kindAt[key]
		if !known {
			at = int32(len(p.kinds))
			kindAt[key] = at
			p.kinds = append(p.kinds, kind{signature: key, series: x.seriesOf(p, key)})
		}
		k := &p.kinds[at]
		k.count++
		k.series.mostRecorded = max(k.series.mostRecorded, k.count)
		if op.EndsEarly {
			k.series.endsEarly = true
			p.groups[op.Group].hasEarlyEnds = true
		}
		p.kindOf[i] = at
		p.meetingOf[i] = x.meet(k.series, op)
	}
}

func (x *indexer) seriesOf(p *process, s signature) *series {
	where := channelKey{group: p.groups[s.group], isLink: s.isPointToPoint()}
	switch place := p.Groups[s.group].Place; s.name {
	case activity.Send:
		where.from, where.to = place, int(s.peer)
	case activity.Receive:
		where.from, where.to = int(s.peer), place
		s.name = activity.Send
	}
	c := x.channelAt[where]
	if c == nil {
		c = &channel{channelKey: where}
		x.channelAt[where] = c
		x.channels = append(x.channels, c)
	}
	if len(c.ends) == 0 || c.ends[len(c.ends)-1] != p {
		c.ends = append(c.ends, p)
	}

	key := seriesKey{c, s.name, s.bytes}
	found := x.seriesAt[key]
	if found == nil {
		found = &series{seriesKey: key}
		x.seriesAt[key] = found
		x.series = append(x.series, found)
		c.series = append(c.series, found)
	}
	return found
}

func (x *indexer) meet(s *series, op *activity.Operation) int32 {
	if op.Sequence == 0 {
		return -1
	}
	key := meetingKey{s, op.Sequence}
	at, known := x.meetingAt[key]
	if !known {
		at = int32(len(x.meetings))
		x.meetingAt[key] = at
		x.meetings = append(x.meetings, meeting{sequence: op.Sequence})
		s.meetings = append(s.meetings, at)
	}
	return at
}

func (j *job) timeMeetings() {
	for _, p := range j.processes {
		for i, at := range p.meetingOf {
			op := &p.Operations[i]
			if at < 0 || !isTimed(op) {
				continue
			}
			m := &j.meetings[at]
			if m.timed == 0 || op.Duration < m.shortest {
				m.shortest = op.Duration
			}
			if p.sharesGPU && (m.timed == 0 || p.turns[i] < m.quickestTurn) {
				m.quickestTurn = p.turns[i]
			}
			m.timed++
		}
	}
}

// transferTimes gives, in order and in seconds, the shortest time of each operation that all the recorded ends timed.
func (j *job) transferTimes(s *series) (times []float64) {
	for _, at := range s.meetings {
		if m := j.meetings[at]; m.timed >= len(s.channel.ends) {
			times = append(times, m.shortest.Seconds())
		}
	}
	return times
}

// shortest gives the time of the last rank to join a process's operation, or 0 if that is unknown.
func (j *job) shortest(p *process, operation int) time.Duration {
	if at := p.meetingOf[operation]; at >= 0 {
		return j.meetings[at].shortest
	}
	return 0
}
