package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/hosthash"
)

// asking is a process on a machine, which may be in a container of another name, that sees some of its GPUs.
func asking(machine, container string, count int, gpus ...int) request {
	r := request{Choice: Choice{Count: count}, Host: hosthash.Host{Name: container, BootID: "boot-" + machine}}
	for _, gpu := range gpus {
		r.Visible = append(r.Visible, fmt.Sprint(machine, "/", gpu))
	}
	return r
}

func changed(r request, change func(*request)) request {
	change(&r)
	return r
}

func sharing(r request) request { return changed(r, func(r *request) { r.Share = true }) }
func from(first int, r request) request {
	return changed(r, func(r *request) { r.First = &first })
}
func masked(mask string, r request) request {
	return changed(r, func(r *request) { r.Mask = &mask })
}

func TestAssignments(t *testing.T) {
	a := func(count int, gpus ...int) request { return asking("a", "a", count, gpus...) }
	for name, c := range map[string]struct {
		requests []request
		want     string // {index sharers} for each GPU of each process
	}{
		"hosts in turn":       {[]request{a(1, 0, 1), asking("b", "b", 1, 0, 1), a(1, 0, 1)}, "[[{0 1}] [{0 1}] [{1 1}]]"},
		"two each":            {[]request{a(2, 0, 1, 2, 3), a(2, 0, 1, 2, 3)}, "[[{0 1} {1 1}] [{2 1} {3 1}]]"},
		"SLURM, one per task": {[]request{a(1, 0), a(1, 1), a(1, 2)}, "[[{0 1}] [{0 1}] [{0 1}]]"},
		"one mask per socket": {[]request{a(1, 0, 1), a(1, 2, 3), a(1, 0, 1), a(1, 2, 3)}, "[[{0 1}] [{0 1}] [{1 1}] [{1 1}]]"},
		"masks in two orders": {[]request{a(1, 0, 1), a(1, 1, 0)}, "[[{0 1}] [{0 1}]]"},
		"masks that overlap":  {[]request{a(1, 0, 1), a(1, 0)}, "[[{1 1}] [{0 1}]]"},
		"containers":          {[]request{asking("a", "c1", 1, 0, 1), asking("a", "c2", 1, 0, 1)}, "[[{0 1}] [{1 1}]]"},
		"a first index":       {[]request{a(1, 0, 1, 2), from(0, a(2, 0, 1, 2))}, "[[{2 1}] [{0 1} {1 1}]]"},
		"sharing in turn":     {slices.Repeat([]request{sharing(a(1, 0, 1))}, 3), "[[{0 2}] [{1 1}] [{0 2}]]"},
		"sharing a set index": {slices.Repeat([]request{sharing(from(1, a(1, 0, 1)))}, 2), "[[{1 2}] [{1 2}]]"},
		"sharing in-process":  {[]request{sharing(from(0, a(3, 0)))}, "[[{0 3} {0 3} {0 3}]]"},
	} {
		if seats, err := assign(c.requests); fmt.Sprint(seats) != c.want {
			t.Errorf("%s: got %v (error %v), want %s", name, seats, err, c.want)
		}
	}
}

func TestTooFewGPUsGetsTheArithmeticAndTheFix(t *testing.T) {
	const more = "make more GPUs visible, or share GPUs on purpose (--share-gpu)"
	for want, requests := range map[string][]request{
		"too few GPUs for ranks 1-3 on b: 3 processes x 2 GPUs = 6 needed, 4 visible: " +
			"start at most 2 processes there, use at most 1 GPU in each process, " + more: append(
			[]request{asking("a", "a", 2, 0, 1)}, slices.Repeat([]request{asking("b", "b", 2, 0, 1, 2, 3)}, 3)...),
		`too few GPUs for ranks 0-1 on c1, c2 (one machine): 2 processes x 1 GPU = 2 needed, 1 visible (rank 0 has CUDA_VISIBLE_DEVICES="3"): ` +
			"start at most 1 process there, " + more: {masked("3", asking("a", "c1", 1, 3)), sharing(asking("a", "c2", 1, 3))},
		"too few GPUs: the first index that was set leaves ranks 0-1 on a with 1 GPU for 2 ranks: give each process its own first index, " +
			"set none, or share GPUs on purpose (--share-gpu)": slices.Repeat([]request{from(0, asking("a", "a", 1, 0, 1))}, 2),
		"too few GPUs: rank 0 on a asks for 2 GPUs from index 1, but sees 2 GPUs, numbered from 0: " +
			"choose another first index, or set none": {from(1, asking("a", "a", 2, 0, 1))},
		`too few GPUs: no GPU is visible to rank 0 on a (rank 0 has CUDA_VISIBLE_DEVICES=""): check nvidia-smi -L there, and ask ` +
			"the scheduler or container for GPUs (srun --gpus-per-task=1, docker run --gpus all)": {sharing(masked("", asking("a", "a", 1)))},
	} {
		_, err := assign(requests)
		if !errors.Is(err, ErrTooFewGPUs) || !errors.Is(err, errors.ErrUnsupported) || err.Error() != want {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func TestAFailureKeepsItsTypeAndNamesOnlyItsRanks(t *testing.T) {
	well := asking("a", "a", 1, 0)
	ill := changed(asking("b", "b", 1), func(r *request) { r.Failure = newFailure(&Error{Call: "cuInit", Code: 2}) })
	_, err := assign([]request{well, ill, ill})
	if call, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, ErrOutOfMemory) || err.Error() != "ranks 1-2 on b: "+call.Error() {
		t.Errorf("got %v", err)
	}
}

var anyRequest = rapid.Custom(func(t *rapid.T) request {
	gpus := rapid.SliceOfNDistinct(rapid.IntRange(0, 4), 1, 5, rapid.ID).Draw(t, "gpus")
	r := asking(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "machine"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "name"),
		rapid.IntRange(1, 2).Draw(t, "count"), gpus...)
	if rapid.IntRange(0, 5).Draw(t, "unpinned") == 5 {
		r.First = new(rapid.IntRange(0, len(gpus)-1).Draw(t, "first"))
	}
	return r
})

// possible tries every way of giving the requests GPUs of their own. The first has seated of its GPUs already.
func possible(requests []request, seated int, taken []string) bool {
	if len(requests) == 0 {
		return true
	}
	r := requests[0]
	if seated == r.Count {
		return possible(requests[1:], 0, taken)
	}
	for index, uuid := range r.Visible {
		if (r.First == nil || index == *r.First+seated) && !slices.Contains(taken, uuid) && possible(requests, seated+1, append(taken, uuid)) {
			return true
		}
	}
	return false
}

// checkSeats returns the most ranks on one GPU.
func checkSeats(t *rapid.T, requests []request, seats [][]seat) (most int) {
	load := map[string]int{}
	for rank, r := range requests {
		if len(seats[rank]) != r.Count || r.First != nil && seats[rank][0].index != *r.First {
			t.Fatalf("rank %d got %v", rank, seats[rank])
		}
		for _, s := range seats[rank] {
			load[r.Visible[s.index]]++
		}
	}
	for rank, r := range requests {
		for _, s := range seats[rank] {
			if most = max(most, s.sharers); s.sharers != load[r.Visible[s.index]] {
				t.Fatalf("rank %d got %v, and the load is %v", rank, s, load)
			}
		}
	}
	return most
}

func TestGPUsOfTheirOwnAreFoundWheneverTheyExist(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests := rapid.SliceOfN(anyRequest, 1, 6).Draw(t, "requests")
		seats, err := assign(requests)
		if want := possible(requests, 0, nil); want != (err == nil) || !want && !errors.Is(err, ErrTooFewGPUs) {
			t.Fatalf("possible: %v; error: %v", want, err)
		}
		if err == nil && checkSeats(t, requests, seats) != 1 {
			t.Fatalf("a GPU is shared: %v", seats)
		}

		for i := range requests {
			requests[i].Share = true
		}
		shared, sharedErr := assign(requests)
		if sharedErr != nil || err == nil && !reflect.DeepEqual(seats, shared) {
			t.Fatalf("allowing sharing turned %v into %v (error %v)", seats, shared, sharedErr)
		}
		checkSeats(t, requests, shared)
	})
}

func TestProcessesThatSeeTheSameGPUsGoByLocalRank(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 4).Draw(t, "count")
		gpus := rapid.SliceOfNDistinct(rapid.IntRange(0, 15), 1, 16, rapid.ID).Draw(t, "gpus")
		var requests []request
		var hosts []hosthash.Host
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 20).Draw(t, "hosts") {
			requests = append(requests, sharing(asking(name, name, count, gpus...)))
			hosts = append(hosts, requests[len(hosts)].Host)
		}
		seats, _ := assign(requests)
		for rank := range requests {
			local, _ := hosthash.LocalRank(hosts, rank)
			for i, s := range seats[rank] {
				if s.index != (local*count+i)%len(gpus) {
					t.Fatalf("rank %d, local rank %d, got %v", rank, local, seats[rank])
				}
			}
		}
	})
}

// replay is a world whose other processes have already spoken.
type replay [][]byte

func (replay) Rank() int                                             { return 0 }
func (r replay) AllGather(context.Context, []byte) ([][]byte, error) { return r, nil }

func BenchmarkDeciding(b *testing.B) {
	for _, ranks := range []int{1_000, 10_000, 100_000} {
		world := make(replay, ranks)
		for rank := range world {
			machine := fmt.Sprintf("%034d", rank/8) // as long as a UUID
			world[rank], _ = json.Marshal(asking(machine, fmt.Sprint("node", rank/8), 1, 0, 1, 2, 3, 4, 5, 6, 7))
		}
		b.Run(fmt.Sprint(ranks), func(b *testing.B) {
			for b.Loop() {
				requests, _ := exchange(b.Context(), world, request{})
				if _, err := assign(requests); err != nil || len(requests) != ranks {
					b.Fatal(err)
				}
			}
		})
	}
}
