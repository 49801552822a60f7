package result

import (
	"cmp"
	"slices"
)

// Share returns the score's bandwidth as a fraction of its reference, or 0 if it has no reference.
func (s Score) Share() float64 {
	if s.Reference <= 0 {
		return 0
	}
	return s.Bandwidth / s.Reference
}

// compareScores orders scores from worst to best: any grade other than Good comes first, and then the lower share.
func compareScores(a, b *Score) int {
	switch {
	case a.Grade != Good && b.Grade == Good:
		return -1
	case a.Grade == Good && b.Grade != Good:
		return 1
	}
	return cmp.Compare(a.Share(), b.Share())
}

// worseOf returns the worse of two scores, or the first if they are equal. The first may be nil.
func worseOf(a, b *Score) *Score {
	if a == nil || compareScores(b, a) < 0 {
		return b
	}
	return a
}

// HostScores is one host's row in a heat map of a check.
type HostScores struct {
	Host   string
	Stages []*Score // the host's worst score in each stage, or nil where it took no part
	Worst  *Score   // the worst of those
}

// ByHost returns the stages whose scores belong to hosts, and each host's scores in those stages.
func (c *Check) ByHost() (stages []Stage, hosts []HostScores) {
	stages = slices.DeleteFunc(slices.Clone(c.Stages), func(s Stage) bool {
		return len(s.Scores) == 0 || s.Scores[0].Host == ""
	})

	rowOf := map[string]int{}
	for column, stage := range stages {
		for i := range stage.Scores {
			score := &stage.Scores[i]
			if _, known := rowOf[score.Host]; !known {
				rowOf[score.Host] = len(hosts)
				hosts = append(hosts, HostScores{Host: score.Host, Stages: make([]*Score, len(stages))})
			}

			host := &hosts[rowOf[score.Host]]
			host.Stages[column] = worseOf(host.Stages[column], score)
			host.Worst = worseOf(host.Worst, score)
		}
	}
	return stages, hosts
}

// WorstFirst returns a copy of hosts, sorted by their worst scores.
func WorstFirst(hosts []HostScores) []HostScores {
	return slices.SortedStableFunc(slices.Values(hosts), func(a, b HostScores) int {
		return compareScores(a.Worst, b.Worst)
	})
}

// Matrix holds the scores of the pairs of ranks inside one host.
type Matrix struct {
	Host  string
	Ranks []int
	Pairs map[[2]int]*Score // has each pair under both orders of its ranks
}

// WorstMatrix returns the matrix of the host that has the worst pair. It is nil if no host has two ranks.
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

	m := &Matrix{Host: slices.MinFunc(pairs, compareScores).Host, Pairs: map[[2]int]*Score{}}
	for _, pair := range pairs {
		if pair.Host != m.Host {
			continue
		}
		a, b := pair.Ranks[0], pair.Ranks[1]
		m.Ranks = append(m.Ranks, a, b)
		m.Pairs[[2]int{a, b}] = pair
		m.Pairs[[2]int{b, a}] = pair
	}

	slices.Sort(m.Ranks)
	m.Ranks = slices.Compact(m.Ranks)
	m.Ranks = m.Ranks[:min(len(m.Ranks), MaxMatrix)]
	return m
}
