package judge

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// rail is the ranks at one position in their hosts, and how they did in pairs.
type rail struct {
	result.Stage
	*tournament
	ranks []int
}

func (c *checker) rails() error {
	if len(c.hosts) == 1 {
		c.Notes = append(c.Notes, "one host: no network was tested")
		return nil
	}
	if len(c.hosts) == 2 {
		c.Notes = append(c.Notes, "two hosts are too few to tell which is at fault for a slow link: check three or more")
	}
	first := len(c.Stages)
	longest := slices.MaxFunc(c.hosts, func(a, b host) int { return len(a.ranks) - len(b.ranks) })
	for number := range longest.ranks {
		r := rail{Stage: result.Stage{Name: result.StageRail, Rail: number}}
		for _, h := range c.hosts {
			if number < len(h.ranks) && c.usable(h.ranks[number]) {
				r.ranks = append(r.ranks, h.ranks[number])
			}
		}
		if len(r.ranks) < 2 {
			c.Notes = append(c.Notes, r.Title()+" was not tested: fewer than two hosts have a working rank on it")
			continue
		}
		if err := c.play(&r); err != nil {
			return err
		}
		c.judgeRail(&r)
		c.publish(&c.Verdict)
	}
	c.compareRails(c.Stages[first:])
	return nil
}

func (c *checker) play(r *rail) error {
	floor, _ := c.floor(r.Stage)
	r.tournament = newTournament(len(r.ranks), standard{c.Tolerance, floor}, c.AllPairs)
	for pairs := r.next(); len(pairs) > 0; pairs = r.next() {
		round := make([]Trial, len(pairs))
		for i, p := range pairs {
			a, b := r.ranks[p[0]], r.ranks[p[1]]
			round[i] = Trial{result.StageRail, []int{min(a, b), max(a, b)}}
		}
		outcomes, err := c.measure(round)
		if err != nil {
			return err
		}
		r.record(pairs, outcomes)
	}
	return nil
}

func (c *checker) judgeRail(r *rail) {
	r.Rounds, r.Median = r.rounds, median(r.best)
	for member, rank := range r.ranks {
		var all record
		for _, m := range r.meetings[member] {
			all.add(m.Outcome)
		}
		r.Scores = append(r.Scores, c.score([]int{rank}, all, r.Median, c.judgeMember(r, member, all)))
	}
	c.judgePaths(r)
	limit, top := r.limit(r.Median), slices.Max(r.best)
	switch {
	case r.Median == 0:
		c.flag(result.Error, failedRail, "no pair of hosts works on %s%s: %s", r.Title(), c.tooFew(r.Stage), r.meetings[0][0].Failure)
	case r.Median < top*(1-c.Tolerance)*(1-c.Tolerance):
		c.flag(result.Warning, unevenFleet, "on %s the best hosts reach %s and the median only %s, so hosts down to %s pass",
			r.Title(), human.Bandwidth(top), human.Bandwidth(r.Median), human.Bandwidth(limit))
	}
	c.finish(r.Stage)
}

// judgeMember accuses a host only if it did badly beside a partner that did well with another.
func (c *checker) judgeMember(r *rail, member int, all record) result.Grade {
	limit := r.limit(r.Median)
	if r.Median == 0 {
		return result.Undecided
	}
	if all.Bandwidth >= limit {
		return result.Good
	}
	rank := r.ranks[member]
	var witnesses []string
	for _, partner := range r.partners(member, func(score float64) bool { return score >= limit }) {
		witnesses = append(witnesses, c.ranks[r.ranks[partner]].Host)
	}
	switch {
	case len(witnesses) == 0:
		c.flag(result.Error, undecided, "%s reached only %s on %s, but too few hosts are good to tell it from its partners",
			c.ranks[rank].Host, human.Bandwidth(all.Bandwidth), r.Title())
		return result.Undecided
	case all.Bandwidth == 0:
		c.accuse(result.Error, failedLink, []int{rank}, "%s failed with %s, which worked with others (%s)", r.Title(), human.List(witnesses), all.Failure)
		return result.Broken
	}
	c.accuse(result.Error, slowLink, []int{rank}, "%s %s, even with %s, which did well with others",
		r.Title(), shortfall(all, r.Median), human.List(witnesses))
	return result.Slow
}

// judgePaths reports every failure between good hosts. A slow pair may be chance, unless it was tried again.
func (c *checker) judgePaths(r *rail) {
	for _, p := range r.doubtfulPaths() {
		between := fmt.Sprintf("%s between %s and %s", r.Title(), c.ranks[r.ranks[p.ends[0]]].Host, c.ranks[r.ranks[p.ends[1]]].Host)
		if p.Failure != "" {
			c.flag(result.Error, failedPath, "%s failed, though each works with others: %s", between, p.Failure)
		} else if r.allPairs {
			c.flag(result.Error, slowPath, "%s %s, though each does well with others", between, shortfall(p.record, r.Median))
		}
	}
}

// compareRails finds a rail that is slow on most hosts. A baseline that knows the rail says better what is normal.
func (c *checker) compareRails(rails []result.Stage) {
	var medians []float64
	for _, r := range rails {
		medians = append(medians, r.Median)
	}
	usual := median(medians)
	for _, r := range rails {
		if _, known := c.baselineOf(r); !known && r.Median > 0 && r.Median < usual*(1-c.Tolerance) {
			c.flag(result.Error, slowRail, "%s has a median of %s where the other rails have %s%s", r.Title(), human.Bandwidth(r.Median), human.Bandwidth(usual), c.tooFew(r))
		}
	}
}

func (c *checker) tooFew(stage result.Stage) string {
	if stage.Name != result.StageRail || len(stage.Scores) != 2 {
		return ""
	}
	return fmt.Sprintf(" (too few hosts to tell whether %s or %s is at fault)", stage.Scores[0].Host, stage.Scores[1].Host)
}
