package judge

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// everyone runs all hosts together, less any whose calls fail. If some are only slow, it shows what leaving them out gains.
func (c *checker) everyone() error {
	working := c.ranksWithout(func(f flaw) bool { return f.kind.failure })
	if len(working) < len(c.ranks) {
		c.Notes = append(c.Notes, "hosts whose calls failed were left out when everyone ran together")
	}
	if err := c.together(result.StageEveryone, working); err != nil {
		return err
	}
	if healthy := c.ranksWithout(func(flaw) bool { return true }); len(healthy) < len(working) {
		return c.together(result.StageHealthy, healthy)
	}
	return nil
}

// ranksWithout lists the ranks of the hosts that have no error of the unwanted sort.
func (c *checker) ranksWithout(unwanted func(flaw) bool) []int {
	accused := map[int]bool{}
	for _, f := range c.flaws {
		if f.severity == result.Error && unwanted(f) {
			for _, rank := range f.ranks {
				accused[rank] = true
			}
		}
	}
	var ranks []int
	for _, h := range c.hosts {
		if !slices.ContainsFunc(h.ranks, func(rank int) bool { return accused[rank] }) {
			ranks = append(ranks, h.ranks...)
		}
	}
	slices.Sort(ranks)
	return ranks
}

func (c *checker) together(name string, ranks []int) error {
	if len(ranks) == 0 {
		return nil
	}
	outcomes, err := c.measure([]Trial{{name, ranks}})
	if err != nil {
		return err
	}
	o := outcomes[0]
	score := result.Score{Bandwidth: o.Bandwidth, LatencyUS: o.LatencyUS, Reference: o.Bandwidth, Tries: 1, Grade: result.Good}
	if o.Failure != "" {
		score.Grade = result.Broken
		c.flag(result.Error, failedFleet, "%d ranks failed together: %s", len(ranks), o.Failure)
	}
	c.Stages = append(c.Stages, result.Stage{Name: name, Rounds: 1, Median: o.Bandwidth, Scores: []result.Score{score}})
	return nil
}
