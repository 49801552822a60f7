// Package grouping puts values together by a key, and keeps their order.
package grouping

import "slices"

// By gives the values that share a key together. The groups come in the order of their first values.
func By[V any, K comparable](values []V, keyOf func(V) K) [][]V {
	var groups [][]V
	indexes := map[K]int{}
	for _, value := range values {
		key := keyOf(value)
		index, known := indexes[key]
		if !known {
			index = len(groups)
			indexes[key] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], value)
	}
	return groups
}

// Largest gives the first of the largest groups, or nil if there is none.
func Largest[V any](groups [][]V) (largest []V) {
	for _, group := range groups {
		if len(group) > len(largest) {
			largest = group
		}
	}
	return largest
}

// Names gives the values' names, sorted, each once, and without the empty one. It is never nil.
func Names[V any](values []V, nameOf func(V) string) []string {
	names := []string{}
	for _, value := range values {
		if name := nameOf(value); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Without gives a copy of the ranks that leaves out the excluded ones, which must be sorted.
func Without(ranks, excluded []int) []int {
	return slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool {
		_, found := slices.BinarySearch(excluded, rank)
		return found
	})
}
