package result

import (
	"cmp"
	"slices"
)

// Share is the score as a fraction of the median of its like.
func (s Score) Share() float64 {
	if s.Reference <= 0 {
		return 0
	}
	return s.Bandwidth / s.Reference
}

// worse puts bad grades first, then lower shares.
func worse(a, b *Score) int {
	if bad := a.Grade != Good; bad != (b.Grade != Good) {
		if bad {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.Share(), b.Share())
}

// HostScores is a host's worst score in each stage, or nil where it took no part, and the worst of those.
type HostScores struct {
	Host   string
	Stages []*Score
	Worst  *Score
}

// ByHost gives the stages that score hosts, and each host's scores in them.
func (c *Check) ByHost() (stages []Stage, hosts []HostScores) {
	stages = slices.DeleteFunc(slices.Clone(c.Stages), func(s Stage) bool { return len(s.Scores) == 0 || s.Scores[0].Host == "" })
	position := map[string]int{}
	for column, stage := range stages {
		for i := range stage.Scores {
			score := &stage.Scores[i]
			if _, known := position[score.Host]; !known {
				position[score.Host] = len(hosts)
				hosts = append(hosts, HostScores{score.Host, make([]*Score, len(stages)), score})
			}
			host := &hosts[position[score.Host]]
			if cell := host.Stages[column]; cell == nil || worse(score, cell) < 0 {
				host.Stages[column] = score
			}
			if worse(score, host.Worst) < 0 {
				host.Worst = score
			}
		}
	}
	return stages, hosts
}

// WorstFirst sorts a copy of hosts.
func WorstFirst(hosts []HostScores) []HostScores {
	return slices.SortedStableFunc(slices.Values(hosts), func(a, b HostScores) int { return worse(a.Worst, b.Worst) })
}

// Matrix is the pairs of ranks inside one host.
type Matrix struct {
	Host  string
	Ranks []int
	Pairs map[[2]int]*Score // either way round
}

// WorstMatrix is that of the host with the worst pair. It is nil if no host has two ranks.
func (c *Check) WorstMatrix() *Matrix {
	var pairs []*Score
	for _, stage := range c.Stages {
		for i, score := range stage.Scores {
			if stage.Name == StageGPUPairs && len(score.Ranks) == 2 {
				pairs = append(pairs, &stage.Scores[i])
			}
		}
	}
	if len(pairs) == 0 {
		return nil
	}
	m := &Matrix{Host: slices.MinFunc(pairs, worse).Host, Pairs: map[[2]int]*Score{}}
	for _, pair := range pairs {
		if a, b := pair.Ranks[0], pair.Ranks[1]; pair.Host == m.Host {
			m.Ranks, m.Pairs[[2]int{a, b}], m.Pairs[[2]int{b, a}] = append(m.Ranks, a, b), pair, pair
		}
	}
	slices.Sort(m.Ranks)
	m.Ranks = slices.Compact(m.Ranks)
	m.Ranks = m.Ranks[:min(len(m.Ranks), MaxMatrix)]
	return m
}

// LatencyUS is the median of a stage's latencies, or 0 if it took none.
func (s Stage) LatencyUS() float64 {
	var all []float64
	for _, score := range s.Scores {
		if score.LatencyUS > 0 {
			all = append(all, score.LatencyUS)
		}
	}
	return Median(all)
}
