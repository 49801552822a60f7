package hang

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// newJob indexes the records, without those that prove to be older than the rest, and without what a rank launched
// after the others had given up on it.
func newJob(records []*activity.Record, options Options) *job {
	j := index(records, options)
	outdated, latecomers := j.findOutdated(), j.findLatecomers()
	if len(outdated)+len(latecomers) == 0 {
		return j
	}

	var kept []*activity.Record
	for _, r := range records {
		if !outdated[r.Rank] {
			kept = append(kept, cmp.Or(latecomers[r.Rank], r))
		}
	}
	size := j.size
	j = index(kept, options)
	j.size = size
	j.outdated = slices.Sorted(maps.Keys(outdated))
	j.latecomers = slices.Sorted(maps.Keys(latecomers))
	return j
}

// findOutdated gives the ranks whose dumps lack a collective that another rank has finished, and could not have
// without them. Such a dump was written earlier than the others, or by another job.
func (j *job) findOutdated() map[int]bool {
	outdated := map[int]bool{}
	for _, g := range j.groups {
		var proven int64
		for _, l := range g.collectives.lines {
			for position := range l.operations {
				if o := l.operation(position); o.NeedsAll() && l.surelySucceeded(position) {
					proven = max(proven, o.Sequence)
				}
			}
		}
		for _, l := range g.collectives.lines {
			if l.launched < proven && !g.collectives.uncounted && l.rank.record.Source == activity.FlightRecorder {
				outdated[l.rank.number] = true
			}
		}
	}
	return outdated
}

// surelySucceeded tells an operation's success from its end at a timeout or an abort, which a dump may show alike.
func (l *line) surelySucceeded(position int) bool {
	o := l.operation(position)
	if o.Finished == 0 {
		return o.State == activity.Completed && int(l.operations[position]) < len(l.rank.record.Operations)-1
	}
	return o.State == activity.Completed && o.Finished-o.Queued < int64(leastStall)
}

type pairKey struct {
	group    *group
	from, to int
}

// indexer holds what is needed only while the records are indexed.
type indexer struct {
	*job
	groupsByName map[string]*group
	pairs        map[pairKey]*channel
}

func index(records []*activity.Record, options Options) *job {
	x := indexer{job: &job{options: options}, groupsByName: map[string]*group{}, pairs: map[pairKey]*channel{}}
	for _, record := range records {
		x.ranks = append(x.ranks, &rank{number: record.Rank, record: record})
		x.size = min(max(x.size, record.WorldSize, record.Rank+1), maxRanks)
	}
	slices.SortStableFunc(x.ranks, func(a, b *rank) int { return cmp.Compare(a.number, b.number) })
	for _, r := range x.ranks {
		x.add(r)
	}
	x.addSilentMembers()
	return x.job
}

func (x *indexer) add(r *rank) {
	collectives := make([]*line, len(r.record.Groups))
	for i, membership := range r.record.Groups {
		collectives[i] = x.join(r, membership)
	}

	for i := range r.record.Operations {
		o := &r.record.Operations[i]
		l := collectives[o.Group]
		if l != nil && o.IsPointToPoint() {
			l = x.pairLine(l, o)
		}
		if l == nil || o.Sequence <= 0 && !o.IsPointToPoint() && !r.record.Groups[o.Group].Uncounted {
			continue
		}
		l.operations = append(l.operations, int32(i))
		l.launched = max(l.launched, o.Sequence)
		if o.State == activity.Completed {
			l.finished = len(l.operations)
		}
	}
}

// join gives the rank's line in a group's collectives, or nil if its place there is unknown or taken.
func (x *indexer) join(r *rank, membership activity.Group) *line {
	if membership.Place < 0 || membership.Place >= membership.Size || membership.Size > maxRanks {
		return nil
	}
	g := x.groupsByName[membership.Name]
	if g == nil {
		g = &group{name: membership.Name, size: membership.Size, byPlace: map[int]*rank{}}
		g.collectives = x.newChannel(g, nil)
		x.groupsByName[g.name] = g
		x.groups = append(x.groups, g)
	}
	if g.size != membership.Size || g.byPlace[membership.Place] != nil {
		return nil
	}

	g.description = cmp.Or(g.description, membership.Description)
	if len(membership.Members) == g.size {
		g.members = membership.Members
	}
	g.byPlace[membership.Place] = r
	l := g.collectives.lineAt(membership.Place, r)
	l.launched = membership.Launched
	l.closed = membership.Closed
	l.calling = membership.Calling
	g.collectives.uncounted = g.collectives.uncounted || membership.Uncounted
	return l
}

func (x *indexer) newChannel(g *group, pair []int) *channel {
	c := &channel{group: g, pair: pair}
	x.channels = append(x.channels, c)
	return c
}

// pairLine gives the line of a send or a receive, or nil if it has no other end. own is that of its group.
func (x *indexer) pairLine(own *line, o *activity.Operation) *line {
	g, peer := own.channel.group, int(o.Peer)
	if peer < 0 || peer >= g.size || peer == own.place {
		return nil
	}
	key := pairKey{group: g, from: own.place, to: peer}
	if o.Name == activity.Receive {
		key.from, key.to = key.to, key.from
	}
	if x.pairs[key] == nil {
		x.pairs[key] = x.newChannel(g, []int{key.from, key.to})
	}
	l := x.pairs[key].lineAt(own.place, own.rank)
	l.closed = own.closed
	return l
}

// lineAt gives the line of a place. The caller asks for each place of a group's collectives only once.
func (c *channel) lineAt(place int, r *rank) *line {
	if c.pair != nil {
		if i := slices.IndexFunc(c.lines, func(l *line) bool { return l.place == place }); i >= 0 {
			return c.lines[i]
		}
	}
	l := &line{rank: r, channel: c, place: place}
	c.lines = append(c.lines, l)
	r.lines = append(r.lines, l)
	return l
}

// addSilentMembers gives an empty line to each recorded rank that belongs to a channel, and has never used it.
func (x *indexer) addSilentMembers() {
	byNumber := map[int]*rank{}
	for _, r := range x.ranks {
		byNumber[r.number] = r
	}
	for _, g := range x.groups {
		for place, number := range g.members {
			if r := byNumber[number]; r != nil && g.byPlace[place] == nil {
				g.byPlace[place] = r
				g.collectives.lineAt(place, r)
			}
		}
	}
	for _, c := range x.channels {
		for _, place := range c.pair {
			if r := c.group.byPlace[place]; r != nil {
				c.lineAt(place, r)
			}
		}
	}
}
