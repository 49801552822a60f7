package hang

import (
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// missingRanks works out which of the ranks that left no record is at a place of a group.
// PyTorch's dumps list a group's members, but NCCL tells a recorder only its own place.
type missingRanks struct {
	numbers map[int]bool
	// strides are the distances between neighbouring members, in the evenly spaced groups of each size.
	strides map[int]map[int]bool
	spacing map[*group]spacing
}

// spacing says that the member at a place is first + place*stride. A stride of 0 says that one member is recorded.
type spacing struct{ first, stride int }

func (j *job) indexMissingRanks() {
	m := missingRanks{numbers: map[int]bool{}, strides: map[int]map[int]bool{}, spacing: map[*group]spacing{}}
	for number := range j.size {
		m.numbers[number] = true
	}
	for _, r := range j.ranks {
		delete(m.numbers, r.number)
	}
	for _, g := range j.groups {
		s, even := g.findSpacing()
		if !even {
			continue
		}
		m.spacing[g] = s
		if m.strides[g.size] == nil {
			m.strides[g.size] = map[int]bool{}
		}
		m.strides[g.size][s.stride] = true
	}
	j.missing = m
}

func (g *group) findSpacing() (s spacing, even bool) {
	lines := g.collectives.lines
	if len(lines) > 1 {
		s.stride = (lines[1].rank.number - lines[0].rank.number) / (lines[1].place - lines[0].place)
	}
	s.first = lines[0].rank.number - lines[0].place*s.stride
	return s, !slices.ContainsFunc(lines, func(l *line) bool { return l.rank.number != s.first+l.place*s.stride })
}

// at gives the rank at a place that has no record, or activity.UnknownRank.
func (m missingRanks) at(g *group, place int) int {
	if g.members != nil {
		return g.members[place]
	}

	candidates := map[int]bool{}
	switch s, even := m.spacing[g]; {
	case even && s.stride != 0:
		candidates[s.first+place*s.stride] = true
	case even:
		only := g.collectives.lines[0]
		for stride := range m.strides[g.size] {
			candidates[only.rank.number+(place-only.place)*stride] = true
		}
	}
	maps.DeleteFunc(candidates, func(number int, _ bool) bool { return !m.numbers[number] })
	if len(m.numbers) == 1 {
		candidates = m.numbers
	}
	if len(candidates) != 1 {
		return activity.UnknownRank
	}
	return slices.Collect(maps.Keys(candidates))[0]
}

// in gives the ranks of a channel that have no record.
func (m missingRanks) in(c *channel) []int {
	var numbers []int
	add := func(place int) {
		if c.group.byPlace[place] == nil {
			numbers = append(numbers, m.at(c.group, place))
		}
	}
	for _, place := range c.pair {
		add(place)
	}
	if c.pair == nil && len(c.lines) < c.group.size {
		for place := range c.group.size {
			add(place)
		}
	}
	return numbers
}
