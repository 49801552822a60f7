package explain

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// defaultGroup is how PyTorch describes the group of all ranks.
const defaultGroup = "default_pg"

// settleGroups makes a group's name mean one set of ranks in all the dumps, and gives it members where a dump lists
// none, as gloo's do. It reports whether it had to guess any.
func settleGroups(dumps []*activity.Record) (guessed bool) {
	listed := map[string][][]int{} // the different lists of members under each name
	holders := map[string][]int{}
	worldSize := 0
	for _, r := range dumps {
		worldSize = max(worldSize, r.WorldSize, r.Rank+1)
		for _, g := range r.Groups {
			holders[g.Name] = append(holders[g.Name], r.Rank)
			isKnown := func(members []int) bool { return members[0] == g.Members[0] }
			if len(g.Members) > 0 && !slices.ContainsFunc(listed[g.Name], isKnown) {
				listed[g.Name] = append(listed[g.Name], g.Members)
			}
		}
	}
	for _, ranks := range holders {
		slices.Sort(ranks)
	}

	var everyone []int
	for _, r := range dumps {
		for i := range r.Groups {
			g := &r.Groups[i]
			lists := listed[g.Name]
			switch {
			case len(g.Members) > 0 && len(lists) > 1: // The groups that one split makes can share a name.
				g.Name = fmt.Sprintf("%s from rank %d", g.Name, g.Members[0])
			case len(g.Members) > 0:
			case len(lists) == 1:
				setMembers(g, lists[0], r.Rank)
			case g.Description == defaultGroup && worldSize <= maxRanks:
				for len(everyone) < worldSize {
					everyone = append(everyone, len(everyone))
				}
				setMembers(g, everyone, r.Rank)
			default:
				setMembers(g, holders[g.Name], r.Rank)
				guessed = true
			}
		}
	}
	return guessed
}

func setMembers(g *activity.Group, members []int, rank int) {
	g.Members = members
	g.Size = len(members)
	g.Place = slices.Index(members, rank)
}
