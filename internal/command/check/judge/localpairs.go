package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// gpuPairs measures every two ranks of each host, against the same two of other hosts. A lone host has only its own pairs to go by.
func (c *checker) gpuPairs() error {
	byHost := make([][]*entry, len(c.hosts))
	for at, h := range c.hosts {
		for b := range min(len(h.ranks), result.MaxMatrix) {
			for a := range b {
				if !c.usable(h.ranks[a], h.ranks[b]) {
					continue
				}
				e := c.entry(at, []int{h.ranks[a], h.ranks[b]})
				if len(c.hosts) > 1 {
					e.like.pair = pair{a, b}
				}
				byHost[at] = append(byHost[at], e)
			}
		}
	}
	if slices.ContainsFunc(c.hosts, func(h host) bool { return len(h.ranks) > result.MaxMatrix }) {
		c.Notes = append(c.Notes, fmt.Sprintf("only the first %d ranks of each host were paired with each other", result.MaxMatrix))
	}
	if _, err := c.runInside(result.StageGPUPairs, slices.Concat(byHost...)); err != nil {
		return err
	}
	for _, entries := range byHost {
		c.judgeMatrix(entries)
	}
	return nil
}

// judgeMatrix blames a GPU whose every pair is bad, while some pair without it is good. Other bad pairs are links.
func (c *checker) judgeMatrix(entries []*entry) {
	bad := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.grade == result.Good })
	if len(bad) == 0 {
		return
	}
	cleared := map[int]bool{}
	for _, e := range entries {
		if e.grade == result.Good {
			cleared[e.ranks[0]], cleared[e.ranks[1]] = true, true
		}
	}
	// The best of a GPU's bad pairs is its evidence.
	slices.SortStableFunc(bad, func(a, b *entry) int { return cmp.Compare(b.Bandwidth, a.Bandwidth) })
	blamed := map[int]bool{}
	for _, e := range bad {
		culprits := slices.DeleteFunc(slices.Clone(e.ranks), func(rank int) bool { return cleared[rank] || len(cleared) == 0 })
		for _, rank := range culprits {
			if !blamed[rank] {
				blamed[rank] = true
				c.blame(e, slowGPU, failedGPU, []int{rank}, "the best local pair of "+c.device(rank))
			}
		}
		// On a lone host, a slower pair may just be the way that it is built.
		if len(culprits) == 0 && (len(c.hosts) > 1 || e.grade == result.Broken) {
			c.blame(e, slowHost, failedHost, e.ranks, fmt.Sprintf("the link of %s and %s", c.device(e.ranks[0]), c.device(e.ranks[1])))
		}
	}
}
