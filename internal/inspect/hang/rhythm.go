package hang

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// outOfRhythm chooses, among ranks that disagree with no majority, the one that has departed from what it did in its
// earlier steps. It gives them all if no one rank stands out.
func outOfRhythm(ranks []*rank) []*rank {
	if len(ranks) < 2 {
		return ranks
	}
	repeated := map[*rank]int{}
	for _, r := range ranks {
		operations := r.record.Operations
		repeated[r] = repeatedRun(operations[:min(r.front+1, len(operations))])
	}
	sorted := slices.SortedFunc(slices.Values(ranks), func(a, b *rank) int { return repeated[a] - repeated[b] })
	if second := repeated[sorted[1]]; second >= leastShared && 2*repeated[sorted[0]] < second {
		return sorted[:1]
	}
	return ranks
}

// repeatedRun is the length of the longest run of last operations that also occurs earlier.
// It is the largest value of the Z-function, taken from the end.
func repeatedRun(operations []activity.Operation) int {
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
	return longest
}
