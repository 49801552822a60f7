// Package judge decides what to measure in a fleet, and who is at fault. It measures nothing itself, and given the
// same outcomes it always asks for the same trials, so every process of a job can run it in step.
package judge

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Trial is one measurement by a set of ranks, in ascending order.
type Trial struct {
	Stage string
	Ranks []int
}

// Outcome is what a trial gave. It belongs to the whole trial: a rank's own time would blame those that waited.
type Outcome struct {
	Bandwidth float64 // GB/s; 0 after a failure
	LatencyUS float64
	Failure   string // an error, a hang or wrong data
}

// Measure runs a round of trials at once. No host is in two of them. An error ends the check.
type Measure func(round []Trial) ([]Outcome, error)

// Options say what to run and how strictly to judge it.
type Options struct {
	Tolerance float64 // the fraction by which a score may fall short
	MinBusBW  float64 // a floor for the rails or, with one host, for its ranks together
	Baseline  []result.Stage
	AllPairs  bool
	GPUs      bool // the ranks have GPUs to try alone
	// Contended says that a host's ranks compete for what they measure, so slowness inside it is only a warning.
	Contended bool
}

// Verdict is what is known so far.
type Verdict struct {
	Stages []result.Stage
	Notes  []string
	flaws  []flaw
}

type checker struct {
	Options
	Verdict
	hosts   []host
	ranks   []result.Rank
	measure Measure
	publish func(*Verdict)
	failed  map[int]bool // ranks that could not work even alone
}

// Run checks the hosts of ranks, and calls publish after each stage.
func Run(ranks []result.Rank, options Options, measure Measure, publish func(*Verdict)) error {
	c := &checker{Options: options, hosts: groupByHost(ranks), ranks: ranks, measure: measure, publish: publish,
		failed: map[int]bool{}}
	for _, stage := range []func() error{c.eachGPU, c.eachHost, c.gpuPairs, c.rails, c.everyone} {
		if err := stage(); err != nil {
			return err
		}
		publish(&c.Verdict)
	}
	return nil
}

type host struct {
	name  string
	ranks []int // the one at position r is on rail r
}

func groupByHost(ranks []result.Rank) []host {
	var hosts []host
	position := map[[2]string]int{}
	for i, rank := range ranks {
		id := [2]string{rank.Host, rank.HostHash}
		if _, known := position[id]; !known {
			position[id] = len(hosts)
			hosts = append(hosts, host{name: rank.Host})
		}
		hosts[position[id]].ranks = append(hosts[position[id]].ranks, i)
	}
	return hosts
}

// usable reports whether none of ranks has failed alone. Such a rank would only keep its partners waiting.
func (c *checker) usable(ranks ...int) bool {
	return !slices.ContainsFunc(ranks, func(rank int) bool { return c.failed[rank] })
}

const byBaseline = "the baseline"

// floor is the least that a stage must reach whatever the rest of the fleet does, and who asks for it.
func (c *checker) floor(stage result.Stage) (least float64, source string) {
	if earlier, found := c.baselineOf(stage); found {
		least, source = earlier.Median*(1-c.Tolerance), byBaseline
	}
	gated := stage.Name == result.StageRail || stage.Name == result.StageHost && len(c.hosts) == 1
	if gated && c.MinBusBW > least {
		least, source = c.MinBusBW, "--min-busbw"
	}
	return least, source
}

func (c *checker) baselineOf(stage result.Stage) (result.Stage, bool) {
	for _, earlier := range c.Baseline {
		if earlier.Name == stage.Name && earlier.Rail == stage.Rail {
			return earlier, true
		}
	}
	return result.Stage{}, false
}

// standard is what a score is held to.
type standard struct{ tolerance, floor float64 }

// limit is the least that passes beside a reference. A floor that the reference itself misses singles no one out.
func (s standard) limit(reference float64) float64 {
	limit := reference * (1 - s.tolerance)
	if s.floor <= reference {
		return max(limit, s.floor)
	}
	return limit
}

// median is the upper median of the scores that are not failures, so that of two the better sets the standard.
func median(scores []float64) float64 {
	return result.Median(slices.DeleteFunc(slices.Clone(scores), func(score float64) bool { return score <= 0 }))
}
