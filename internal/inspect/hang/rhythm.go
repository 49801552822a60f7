package hang

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// outOfRhythm chooses, among ranks that disagree with no majority, those that have departed from what they did in
// their earlier steps. It gives them all if that does not tell them apart.
func outOfRhythm(ranks []*rank) []*rank {
	const leastRepeated = 1.0 / 3 // of a rank that keeps its rhythm, which may have had only a few steps

	shares := map[*rank]float64{}
	var best float64
	for _, r := range ranks {
		shares[r] = repeatedShare(r.record.Operations)
		best = max(best, shares[r])
	}
	departed := slices.DeleteFunc(slices.Clone(ranks), func(r *rank) bool { return shares[r] >= best/2 })
	if best < leastRepeated || len(departed) == 0 {
		return ranks
	}
	return departed
}

// repeatedShare is the length of the longest run of last operations that also occurs earlier, as a share of all.
// It is the largest value of the Z-function, taken from the end.
func repeatedShare(operations []activity.Operation) float64 {
	n := len(operations)
	alike := func(i, k int) bool {
		a, b := &operations[n-1-i], &operations[n-1-k]
		return a.Group == b.Group && a.Peer == b.Peer && a.Bytes == b.Bytes && a.Name == b.Name && a.Type == b.Type
	}

	matched := make([]int, n)
	longest, left, right := 0, 0, 0
	for i := 1; i < n; i++ {
		if i < right {
			matched[i] = min(right-i, matched[i-left])
		}
		for i+matched[i] < n && alike(matched[i], i+matched[i]) {
			matched[i]++
		}
		if i+matched[i] > right {
			left, right = i, i+matched[i]
		}
		longest = max(longest, matched[i])
	}
	return float64(longest) / float64(max(n, 1))
}
