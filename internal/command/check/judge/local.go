package judge

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// likeness says which trials should give the same figure.
type likeness struct {
	model string
	ranks int
	pair  pair // positions in the host, since not every two GPUs are joined alike
}

// entry is a trial within one host.
type entry struct {
	host  int
	ranks []int
	like  likeness
	record
	reference float64
	grade     result.Grade
}

func (c *checker) entry(host int, ranks []int) *entry {
	return &entry{host: host, ranks: ranks, like: likeness{model: c.ranks[ranks[0]].GPUName, ranks: len(ranks)}}
}

func (c *checker) eachGPU() error {
	if !c.GPUs {
		c.Notes = append(c.Notes, "the host back end tests no GPU")
		return nil
	}
	for _, name := range []string{result.StageMemory, result.StageHostCopy} {
		var entries []*entry
		for at, h := range c.hosts {
			for i, rank := range h.ranks {
				if c.usable(rank) {
					entries = append(entries, c.entry(at, h.ranks[i:i+1]))
				}
			}
		}
		stage, err := c.runInside(name, entries)
		if err != nil {
			return err
		}
		for _, e := range entries {
			c.blame(e, slowGPU, failedGPU, e.ranks, stage.Title()+" of "+c.device(e.ranks[0]))
			if e.grade == result.Broken {
				c.failed[e.ranks[0]] = true
			}
		}
	}
	return nil
}

func (c *checker) eachHost() error {
	var entries []*entry
	for at, h := range c.hosts {
		if len(h.ranks) > 1 && c.usable(h.ranks...) {
			entries = append(entries, c.entry(at, h.ranks))
		}
	}
	if len(entries) == 1 {
		c.Notes = append(c.Notes, "no other host to compare a whole host with: only --baseline or --min-busbw can judge its speed")
	}
	_, err := c.runInside(result.StageHost, entries)
	for _, e := range entries {
		c.blame(e, slowHost, failedHost, e.ranks, fmt.Sprintf("all_reduce over its %d ranks", len(e.ranks)))
	}
	return err
}

// blame accuses ranks of an entry's bad grade, if it has one.
func (c *checker) blame(e *entry, slow, failed kind, ranks []int, what string) {
	switch {
	case e.grade == result.Broken:
		c.accuse(result.Error, failed, ranks, "%s failed (%s)", what, e.Failure)
	case e.grade == result.Slow && c.Contended:
		c.accuse(result.Warning, slow, ranks, "%s %s, while ranks compete for one device", what, shortfall(e.record, e.reference))
	case e.grade == result.Slow:
		c.accuse(result.Error, slow, ranks, "%s %s", what, shortfall(e.record, e.reference))
	}
}

// runInside measures and grades entries, trying again those that are slow beside their like.
func (c *checker) runInside(name string, entries []*entry) (result.Stage, error) {
	stage := result.Stage{Name: name}
	if len(entries) == 0 {
		return stage, nil
	}
	floor, _ := c.floor(stage)
	if name == result.StageGPUPairs {
		floor = 0 // it is a median over unlike pairs, and says nothing of one
	}
	for pending := entries; len(pending) > 0; {
		if err := c.tryEach(&stage, pending); err != nil {
			return stage, err
		}
		grade(entries, standard{c.Tolerance, floor})
		pending = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool {
			doubtful := e.grade == result.Slow || e.grade == result.Good && e.Bandwidth < floor
			return !doubtful || e.tries == maxTries
		})
	}
	scores := make([]float64, len(entries))
	for i, e := range entries {
		scores[i] = e.Bandwidth
		stage.Scores = append(stage.Scores, c.score(e.ranks, e.record, e.reference, e.grade))
	}
	stage.Median = median(scores)
	c.finish(stage)
	return stage, nil
}

// tryEach runs one entry of every host at a time, so that none competes with another for a bus.
func (c *checker) tryEach(stage *result.Stage, entries []*entry) error {
	var rounds [][]*entry
	queued := make([]int, len(c.hosts))
	for _, e := range entries {
		if queued[e.host] == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[queued[e.host]] = append(rounds[queued[e.host]], e)
		queued[e.host]++
	}
	for _, round := range rounds {
		trials := make([]Trial, len(round))
		for i, e := range round {
			trials[i] = Trial{stage.Name, e.ranks}
		}
		outcomes, err := c.measure(trials)
		if err != nil {
			return err
		}
		for i, e := range round {
			e.add(outcomes[i])
		}
	}
	stage.Rounds += len(rounds)
	return nil
}

func grade(entries []*entry, s standard) {
	scores := map[likeness][]float64{}
	for _, e := range entries {
		scores[e.like] = append(scores[e.like], e.Bandwidth)
	}
	references := map[likeness]float64{}
	for like, all := range scores {
		references[like] = median(all)
	}
	for _, e := range entries {
		e.reference, e.grade = references[e.like], result.Good
		if e.Failure != "" {
			e.grade = result.Broken
		} else if e.Bandwidth < s.limit(e.reference) {
			e.grade = result.Slow
		}
	}
}

func (c *checker) device(rank int) string {
	if r := c.ranks[rank]; c.GPUs {
		return fmt.Sprintf("GPU %d [%s]", r.GPUIndex, r.PCIAddress)
	}
	return fmt.Sprintf("rank %d", rank)
}
