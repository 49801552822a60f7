package hang

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

const (
	// twinsPerGroup is how many members of each of its groups a rank is compared with.
	twinsPerGroup = 6
	// leastShared is how many operations two ranks must have launched alike to be twins.
	leastShared = 8
)

// shape is what the operations of two ranks have in common if the ranks run the same program.
type shape struct {
	name      string
	groupSize int
	// distance is from the rank's place to that of the other end of a send or a receive.
	distance int
}

// shapeAt takes the number of an operation among all that the rank ever launched.
func (r *rank) shapeAt(number int64) (s shape, held bool) {
	index := number - r.record.Dropped
	if index < 0 || index >= int64(len(r.record.Operations)) {
		return shape{}, false
	}
	o := &r.record.Operations[index]
	g := &r.record.Groups[o.Group]
	s = shape{name: o.Name, groupSize: g.Size}
	if o.IsPointToPoint() {
		s.distance = int(o.Peer) - g.Place
	}
	return s, true
}

func operationCount(record *activity.Record) int64 {
	return record.Dropped + int64(len(record.Operations))
}

// partsFrom gives the number of the first operation in which two ranks differ, if they were twins for most of
// their records.
func (r *rank) partsFrom(other *rank) (number int64, parts bool) {
	first := max(r.record.Dropped, other.record.Dropped)
	for number = first; ; number++ {
		own, hasOwn := r.shapeAt(number)
		theirs, hasTheirs := other.shapeAt(number)
		if !hasOwn || !hasTheirs {
			return 0, false
		}
		if own != theirs {
			return number, number-first >= max(leastShared, operationCount(r.record)-number)
		}
	}
}

// neighbours gives a few other members of each of the rank's groups, which may be its twins.
func (r *rank) neighbours() (ranks []*rank) {
	seen := map[*rank]bool{r: true}
	for _, own := range r.lines {
		lines := own.channel.lines
		for i := range min(len(lines), twinsPerGroup) {
			if other := lines[(own.place+i)%len(lines)].rank; !seen[other] {
				seen[other] = true
				ranks = append(ranks, other)
			}
		}
	}
	return ranks
}

// twinsLeft counts the ranks that had always done as this one did, until it launched something else, and that still
// agree with each other.
func (r *rank) twinsLeft() (most int) {
	type departure struct {
		number int64
		theirs shape
	}
	counts := map[departure]int{}
	for _, other := range r.neighbours() {
		if number, parts := r.partsFrom(other); parts {
			theirs, _ := other.shapeAt(number)
			d := departure{number: number, theirs: theirs}
			counts[d]++
			most = max(most, counts[d])
		}
	}
	return most
}

// departedRank gives the one rank of the job that left several twins, or else the one of the suspects that left a
// single twin. It gives nil if there is no such rank.
func (j *job) departedRank(suspects []*rank) *rank {
	departed := slices.DeleteFunc(slices.Clone(j.ranks), func(r *rank) bool { return r.twinsLeft() < 2 })
	if len(departed) == 1 {
		return departed[0]
	}
	departed = slices.DeleteFunc(slices.Clone(suspects), func(r *rank) bool { return r.twinsLeft() == 0 })
	if len(departed) == 1 {
		return departed[0]
	}
	return nil
}
