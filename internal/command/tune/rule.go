package tune

import (
	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The fastest of many noisy times is partly luck, so the search's best choice is timed afresh against the default.
// To win, it must be faster in minWins of confirmPairs pairs of timings, and by the factor minGain in the median.
const (
	confirmPairs = 9
	minWins      = 8
	minGain      = 1.04
)

// edgePairs is the number of pairs of timings at each end of a winner's range.
const edgePairs = 3

// sizeRange is a size to tune, and the sizes from low to high that its rule may cover.
type sizeRange struct{ low, bytes, high int64 }

// tuneSize searches at one size. It gives a rule, without its collective, if some choice beats NCCL's default.
func tuneSize(m measurer, sizes sizeRange, offered []plugin.Choice, nodes int) (result.TunedSize, *plugin.Rule, error) {
	best, tried, err := findFastest(m, sizes.bytes, offered, nodes)
	if err != nil {
		return result.TunedSize{}, nil, err
	}
	size := result.TunedSize{Bytes: sizes.bytes, Tried: tried}
	if tried == 0 {
		size.DefaultUS, err = m.timeUS(plugin.Choice{}, sizes.bytes)
		size.TunedUS = size.DefaultUS
		return size, nil, err
	}

	compared, err := compareWithDefault(m, best, sizes.bytes, confirmPairs)
	if err != nil {
		return result.TunedSize{}, nil, err
	}
	size.DefaultUS = compared.defaultUS
	if compared.wins < minWins || compared.defaultUS < minGain*compared.choiceUS {
		size.TunedUS = compared.defaultUS
		return size, nil, nil
	}
	size.TunedUS = compared.choiceUS
	size.Winner = (*result.Choice)(&best)

	rule := &plugin.Rule{Choice: best}
	rule.MinBytes, err = extend(m, best, sizes.bytes, sizes.low)
	if err != nil {
		return result.TunedSize{}, nil, err
	}
	rule.MaxBytes, err = extend(m, best, sizes.bytes, sizes.high)
	return size, rule, err
}

// extend gives the end of the rule for a choice that won at bytes. That is edge if the choice is usable there and no
// slower than the default, and otherwise bytes itself.
func extend(m measurer, choice plugin.Choice, bytes, edge int64) (int64, error) {
	if edge == bytes {
		return bytes, nil
	}
	if usable, err := m.usable(choice, edge); err != nil || !usable {
		return bytes, err
	}
	compared, err := compareWithDefault(m, choice, edge, edgePairs)
	if err != nil || compared.choiceUS > compared.defaultUS {
		return bytes, err
	}
	return edge, nil
}

// comparison has the median times of the default and of a choice, and the number of pairs that the choice won.
type comparison struct {
	defaultUS, choiceUS float64
	wins                int
}

// compareWithDefault times the default and a choice in pairs. Each goes first in turn, so that drift favours neither.
func compareWithDefault(m measurer, choice plugin.Choice, bytes int64, pairs int) (comparison, error) {
	const byDefault, byChoice = 0, 1
	choices := [2]plugin.Choice{byChoice: choice}
	var times [2][]float64
	var wins int

	for pair := range pairs {
		first := pair % 2
		for _, side := range []int{first, 1 - first} {
			us, err := m.timeUS(choices[side], bytes)
			if err != nil {
				return comparison{}, err
			}
			times[side] = append(times[side], us)
		}
		if times[byChoice][pair] < times[byDefault][pair] {
			wins++
		}
	}
	return comparison{
		defaultUS: result.Median(times[byDefault]),
		choiceUS:  result.Median(times[byChoice]),
		wins:      wins,
	}, nil
}
