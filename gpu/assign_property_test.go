package gpu

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/hosthash"
)

// drawRequest draws a process on one of two machines, which sees any of that machine's five GPUs in any order.
func drawRequest(t *rapid.T) request {
	gpus := rapid.SliceOfNDistinct(rapid.IntRange(0, 4), 1, 5, rapid.ID).Draw(t, "gpus")
	machine := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "machine")
	hostname := rapid.SampledFrom([]string{"x", "y"}).Draw(t, "hostname")
	count := rapid.IntRange(1, 2).Draw(t, "count")

	r := asking(machine, hostname, count, gpus...)
	if setsFirst := rapid.IntRange(0, 5).Draw(t, "sets first if 5") == 5; setsFirst {
		return r.from(rapid.IntRange(0, len(gpus)-1).Draw(t, "first"))
	}
	return r
}

// possible reports whether the requests can all have GPUs of their own, by trying every way.
// The GPUs in taken are gone, and the first request has been given some of its GPUs already.
func possible(requests []request, given int, taken []string) bool {
	if len(requests) == 0 {
		return true
	}
	r := requests[0]
	if given == r.Count {
		return possible(requests[1:], 0, taken)
	}

	for index, uuid := range r.Visible {
		allowed := r.First == nil || index == *r.First+given
		if allowed && !slices.Contains(taken, uuid) && possible(requests, given+1, append(taken, uuid)) {
			return true
		}
	}
	return false
}

// checkAssignments checks that each process has what it asked for, and is told the true number of sharers.
// It returns the most ranks on one GPU.
func checkAssignments(t *rapid.T, requests []request, assignments [][]assignment) (most int) {
	sharers := map[string]int{}
	for rank, r := range requests {
		got := assignments[rank]
		if len(got) != r.Count {
			t.Fatalf("rank %d got %d GPUs, want %d", rank, len(got), r.Count)
		}
		if r.First != nil && got[0].index != *r.First {
			t.Fatalf("rank %d starts at index %d, want %d", rank, got[0].index, *r.First)
		}
		for _, a := range got {
			sharers[r.Visible[a.index]]++
		}
	}

	for rank, r := range requests {
		for _, a := range assignments[rank] {
			if want := sharers[r.Visible[a.index]]; a.sharers != want {
				t.Fatalf("rank %d is told of %d sharers on GPU %d, want %d", rank, a.sharers, a.index, want)
			}
			most = max(most, a.sharers)
		}
	}
	return most
}

func TestGPUsOfTheirOwnAreFoundWheneverTheyExist(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests := rapid.SliceOfN(rapid.Custom(drawRequest), 1, 6).Draw(t, "requests")
		enough := possible(requests, 0, nil)

		own, err := assign(requests)
		switch {
		case enough && err != nil:
			t.Fatalf("there are enough GPUs, but the error is %v", err)
		case !enough && !errors.Is(err, ErrTooFewGPUs):
			t.Fatalf("there are too few GPUs, but the error is %v", err)
		case enough && checkAssignments(t, requests, own) != 1:
			t.Fatalf("a GPU is shared: %v", own)
		}

		for i := range requests {
			requests[i].Share = true
		}
		shared, err := assign(requests)
		if err != nil {
			t.Fatalf("with sharing allowed: %v", err)
		}
		if enough && !reflect.DeepEqual(own, shared) {
			t.Fatalf("allowing sharing turned %v into %v", own, shared)
		}
		checkAssignments(t, requests, shared)
	})
}

func TestProcessesThatSeeTheSameGPUsGoByLocalRank(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 4).Draw(t, "count")
		gpus := rapid.SliceOfNDistinct(rapid.IntRange(0, 15), 1, 16, rapid.ID).Draw(t, "gpus")
		var requests []request
		var hosts []hosthash.Host
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 20).Draw(t, "hosts") {
			r := asking(name, name, count, gpus...).sharing()
			requests = append(requests, r)
			hosts = append(hosts, r.Host)
		}

		assignments, err := assign(requests)
		if err != nil {
			t.Fatal(err)
		}
		for rank := range requests {
			local, _ := hosthash.LocalRank(hosts, rank)
			for i, a := range assignments[rank] {
				if want := (local*count + i) % len(gpus); a.index != want {
					t.Fatalf("GPU %d of rank %d, local rank %d, has index %d, want %d", i, rank, local, a.index, want)
				}
			}
		}
	})
}
