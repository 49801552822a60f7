package comparison

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// OtherGroup is the kind of the warning that figures from different places were held to each other, or pooled.
const OtherGroup = "other_group"

// casePair is one case as both files measured it.
type casePair struct {
	before, after measuredCase
	// isGuess says that the case has several groups, and that nothing shows these two to be the same one.
	isGuess bool
	// isReused says that the earlier case is in another pair too.
	isReused bool
}

// pairCases gives each later case that the earlier list has a partner there. The pairs are in the earlier list's order,
// with those that reuse one last.
func pairCases(earlier, later []measuredCase) []casePair {
	idOf := func(c measuredCase) caseID { return c.caseID }
	groupsBefore := map[caseID][]measuredCase{}
	for _, groups := range grouping.By(earlier, idOf) {
		groupsBefore[groups[0].caseID] = groups
	}

	var pairs []casePair
	for _, groups := range grouping.By(later, idOf) {
		if before := groupsBefore[groups[0].caseID]; before != nil {
			pairs = append(pairs, pairGroups(before, groups)...)
		}
	}
	position := func(pair casePair) int {
		if pair.isReused {
			return len(earlier) + pair.after.position
		}
		return pair.before.position
	}
	slices.SortFunc(pairs, func(a, b casePair) int { return cmp.Compare(position(a), position(b)) })
	return pairs
}

// pairGroups pairs the groups of one case by where they ran, since their numbers follow the order of hosts or runs.
// A group that is left over is held to an earlier one, of as many hosts if any. Otherwise it could be slow and pass.
func pairGroups(earlier, later []measuredCase) []casePair {
	if len(earlier) == 1 && len(later) == 1 { // The differences of the set-up name any other hosts.
		return []casePair{{before: earlier[0], after: later[0]}}
	}

	hosts := func(c measuredCase) string { return c.place.hosts }
	p := pairing{earlier: earlier, later: later}
	p.match(func(c measuredCase) string { return c.place.setUp }, false)
	p.match(onlyIfUnique(hosts, earlier, later), false)
	p.match(hosts, true)
	p.match(hostCount, true)
	p.reuse(earlier, hostCount)
	anyKey := func(measuredCase) string { return "any" }
	p.match(anyKey, true)
	p.reuse(earlier, anyKey)
	return p.pairs
}

func hostCount(c measuredCase) string {
	if c.place.hosts == "" {
		return ""
	}
	return strconv.Itoa(len(strings.Fields(c.place.hosts)))
}

// pairing holds the pairs so far, and the groups that have no partner yet.
type pairing struct {
	earlier, later []measuredCase
	pairs          []casePair
}

// match pairs, in their order, the groups that have the same key. An empty key matches none.
func (p *pairing) match(keyOf func(measuredCase) string, isGuess bool) {
	waiting := map[string][]measuredCase{}
	for _, before := range p.earlier {
		key := keyOf(before)
		waiting[key] = append(waiting[key], before)
	}

	taken := map[int]bool{}
	var left []measuredCase
	for _, after := range p.later {
		key := keyOf(after)
		if key == "" || len(waiting[key]) == 0 {
			left = append(left, after)
			continue
		}
		before := waiting[key][0]
		waiting[key] = waiting[key][1:]
		taken[before.position] = true
		p.pairs = append(p.pairs, casePair{before: before, after: after, isGuess: isGuess})
	}
	p.later = left
	p.earlier = slices.DeleteFunc(slices.Clone(p.earlier), func(c measuredCase) bool { return taken[c.position] })
}

// reuse holds each group that is left to the first earlier one with the same key, though that has a partner.
func (p *pairing) reuse(earlier []measuredCase, keyOf func(measuredCase) string) {
	var left []measuredCase
	for _, after := range p.later {
		key := keyOf(after)
		first := slices.IndexFunc(earlier, func(before measuredCase) bool { return key != "" && keyOf(before) == key })
		if first < 0 {
			left = append(left, after)
			continue
		}
		p.pairs = append(p.pairs, casePair{before: earlier[first], after: after, isGuess: true, isReused: true})
	}
	p.later = left
}

// onlyIfUnique is keyOf, but gives an empty key for one that several groups of either list have.
func onlyIfUnique(keyOf func(measuredCase) string, lists ...[]measuredCase) func(measuredCase) string {
	isShared := map[string]bool{}
	for _, list := range lists {
		for _, alike := range grouping.By(list, keyOf) {
			key := keyOf(alike[0])
			isShared[key] = isShared[key] || len(alike) > 1
		}
	}
	return func(c measuredCase) string {
		if key := keyOf(c); !isShared[key] {
			return key
		}
		return ""
	}
}

// remarkOnGroups warns of the pairs that may be of different groups, and notes those that have different numbers.
func (c *Comparison) remarkOnGroups(pairs []casePair) {
	var guessed, renumbered []string
	type partners struct {
		before, after int
		from, to      place
	}
	seen := map[partners]bool{}
	for _, pair := range pairs {
		before, after := pair.before, pair.after
		key := partners{before.group, after.group, before.place, after.place}
		switch {
		case seen[key]:
		case pair.isGuess:
			guessed = append(guessed,
				fmt.Sprintf("group %d (%s) to group %d (%s)", after.group, after.place, before.group, before.place))
		case before.group != after.group:
			renumbered = append(renumbered, fmt.Sprintf("%d was %d", after.group, before.group))
		}
		seen[key] = true
	}

	if len(renumbered) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("groups are paired by where they ran, and numbered as in %s: %s",
			c.After, human.List(renumbered)))
	}
	if len(guessed) > 0 {
		f := newFinding(result.Warning, OtherGroup,
			"%s has groups that are held to ones of %s with other hosts, GPUs or settings: %s",
			c.After, c.Before, human.List(guessed))
		f.Fix = "for like against like, run the same groups on the same hosts"
		c.Findings = append(c.Findings, f)
	}
}

// warnOfPooling warns if a file's runs on different hosts or GPUs were taken for repeats.
func (c *Comparison) warnOfPooling(fileName string, cases []measuredCase) {
	if slices.ContainsFunc(cases, func(measured measuredCase) bool { return measured.isPooled }) {
		f := newFinding(result.Warning, OtherGroup, "%s joins runs on different hosts or GPUs, which count as repeats",
			fileName)
		f.Fix = "keep such runs in files of their own"
		c.Findings = append(c.Findings, f)
	}
}
