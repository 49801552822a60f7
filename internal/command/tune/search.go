package tune

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// bench is what a search needs of one collective. Every process gets the same answers.
type bench interface {
	// admit verifies a choice at a size, and reports whether it took effect and gave right results.
	admit(choice plugin.Choice, bytes int64) bool
	// time gives microseconds per operation.
	time(choice plugin.Choice, bytes int64) float64
	outOfTime() bool
}

// A winner must be this much faster than the default, and faster in all but one of this many interleaved pairs.
const (
	leastGain = 1.04
	duels     = 9
)

var channelCounts = []int{1, 2, 4, 8, 16, 24, 32, plugin.MaxChannels}

type candidate struct {
	plugin.Choice
	us float64
}

// search finds the fastest choice at one size: first among algorithms and protocols, then the channels of the best two.
func search(b bench, bytes int64, offered []plugin.Choice, nodes int) (best *plugin.Choice, tried int) {
	var field []candidate
	try := func(choice plugin.Choice) float64 {
		if b.outOfTime() || !b.admit(choice, bytes) {
			return 0
		}
		field = append(field, candidate{choice, b.time(choice, bytes)})
		return field[len(field)-1].us
	}
	byTime := func(a, b candidate) int { return cmp.Compare(a.us, b.us) }
	for _, choice := range offered {
		try(choice)
	}
	slices.SortStableFunc(field, byTime)
	for _, leader := range slices.Clone(field[:min(2, len(field))]) {
		for _, channels := range slices.Backward(channelCounts) {
			// Once so few channels are far too slow, fewer are too.
			if leader.Channels = channels; !leader.TakesChannels(nodes) || try(leader.Choice) > 2*leader.us {
				break
			}
		}
	}
	tried = len(field)
	for slices.SortStableFunc(field, byTime); len(field) > 1 && !b.outOfTime(); slices.SortStableFunc(field, byTime) {
		field = field[:min(len(field)/2, 4)]
		for i := range field {
			field[i].us = (field[i].us + b.time(field[i].Choice, bytes)) / 2
		}
	}
	if len(field) == 0 {
		return nil, tried
	}
	return &field[0].Choice, tried
}

// duel times a choice afresh, in turns with the default. It gives the medians, and how many pairs the choice won.
func duel(b bench, choice plugin.Choice, bytes int64, pairs int) (defaultUS, choiceUS float64, wins int) {
	var times [2][]float64
	for pair := range pairs {
		for turn := range 2 {
			side := (pair + turn) % 2
			times[side] = append(times[side], b.time([]plugin.Choice{{}, choice}[side], bytes))
		}
		if times[1][pair] < times[0][pair] {
			wins++
		}
	}
	return result.Median(times[0]), result.Median(times[1]), wins
}

// tuneSize searches at bytes. A winner's rule reaches out to low and to high only if it is no slower there.
func tuneSize(b bench, low, bytes, high int64, offered []plugin.Choice, nodes int) (result.TunedSize, *plugin.Rule) {
	best, tried := search(b, bytes, offered, nodes)
	size := result.TunedSize{Bytes: bytes, Tried: tried}
	if best == nil {
		size.DefaultUS = b.time(plugin.Choice{}, bytes)
		size.TunedUS = size.DefaultUS
		return size, nil
	}
	var wins int
	if size.DefaultUS, size.TunedUS, wins = duel(b, *best, bytes, duels); wins < duels-1 || size.DefaultUS < leastGain*size.TunedUS {
		size.TunedUS = size.DefaultUS
		return size, nil
	}
	size.Winner = (*result.Choice)(best)
	reach := func(edge int64) int64 {
		if edge != bytes && b.admit(*best, edge) {
			if defaultUS, choiceUS, _ := duel(b, *best, edge, 3); choiceUS <= defaultUS {
				return edge
			}
		}
		return bytes
	}
	return size, &plugin.Rule{MinBytes: reach(low), MaxBytes: reach(high), Choice: *best}
}
