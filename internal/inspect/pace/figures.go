package pace

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// quantile gives the lower of the two values nearest to a share of the way through them, or 0 if there are none.
func quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[int(share*float64(len(sorted)-1))]
}

// medianOf gives the lower median, so that of two ranks or groups the quicker sets the standard.
func medianOf[T any](items []T, figure func(T) float64) float64 {
	return quantile(figuresOf(items, figure), 0.5)
}

// middleMean gives the mean of the middle half of the figures, so that a few pauses do not move it.
func middleMean[T any](items []T, figure func(T) float64) float64 {
	figures := figuresOf(items, figure)
	slices.Sort(figures)
	middle := figures[len(figures)/4 : len(figures)-len(figures)/4]
	sum := 0.0
	for _, value := range middle {
		sum += value
	}
	return sum / float64(len(middle))
}

func figuresOf[T any](items []T, figure func(T) float64) []float64 {
	figures := make([]float64, len(items))
	for i, item := range items {
		figures[i] = figure(item)
	}
	return figures
}

func formatSeconds(seconds float64) string { return human.Microseconds(seconds * 1e6) }

// ranksOf gives each rank once, sorted.
func ranksOf(processes []*process) []int {
	ranks := make([]int, len(processes))
	for i, p := range processes {
		ranks[i] = p.Rank
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// hostsOf gives each known host once, sorted.
func hostsOf(processes []*process) []string {
	return grouping.Names(processes, func(p *process) string { return p.Host })
}

// title names a group in a sentence.
func (g *group) title() string {
	if g.description == "" {
		return "communicator " + human.Line(g.name)
	}
	return "communicator " + human.Line(g.name+" ("+g.description+")")
}
