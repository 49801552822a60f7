package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/hosthash"
)

// asking returns the request of a process that needs count GPUs, and sees the given ones of its machine.
// Its hostname differs from the machine's name if it is in a container.
func asking(machine, hostname string, count int, gpus ...int) request {
	r := request{Choice: Choice{Count: count}, Host: hosthash.Host{Name: hostname, BootID: "boot-" + machine}}
	for _, gpu := range gpus {
		r.Visible = append(r.Visible, fmt.Sprint(machine, "/", gpu))
	}
	return r
}

// onA and onB are asking for a process that runs directly on machine a or b.
func onA(count int, gpus ...int) request { return asking("a", "a", count, gpus...) }
func onB(count int, gpus ...int) request { return asking("b", "b", count, gpus...) }

func (r request) sharing() request {
	r.Share = true
	return r
}

func (r request) from(first int) request {
	r.First = &first
	return r
}

func (r request) masked(mask string) request {
	r.Mask = &mask
	return r
}

func (r request) times(n int) []request { return slices.Repeat([]request{r}, n) }

func TestAssignments(t *testing.T) {
	for name, c := range map[string]struct {
		requests []request
		want     string // It shows {index sharers} for each GPU of each process.
	}{
		"hosts in turn": {
			requests: []request{onA(1, 0, 1), onB(1, 0, 1), onA(1, 0, 1)},
			want:     "[[{0 1}] [{0 1}] [{1 1}]]",
		},
		"two each": {
			requests: onA(2, 0, 1, 2, 3).times(2),
			want:     "[[{0 1} {1 1}] [{2 1} {3 1}]]",
		},
		"SLURM, one per task": {
			requests: []request{onA(1, 0), onA(1, 1), onA(1, 2)},
			want:     "[[{0 1}] [{0 1}] [{0 1}]]",
		},
		"one mask per socket": {
			requests: []request{onA(1, 0, 1), onA(1, 2, 3), onA(1, 0, 1), onA(1, 2, 3)},
			want:     "[[{0 1}] [{0 1}] [{1 1}] [{1 1}]]",
		},
		"masks in two orders": {
			requests: []request{onA(1, 0, 1), onA(1, 1, 0)},
			want:     "[[{0 1}] [{0 1}]]",
		},
		"masks that overlap": {
			requests: []request{onA(1, 0, 1), onA(1, 0)},
			want:     "[[{1 1}] [{0 1}]]",
		},
		"containers": {
			requests: []request{asking("a", "c1", 1, 0, 1), asking("a", "c2", 1, 0, 1)},
			want:     "[[{0 1}] [{1 1}]]",
		},
		"a first index": {
			requests: []request{onA(1, 0, 1, 2), onA(2, 0, 1, 2).from(0)},
			want:     "[[{2 1}] [{0 1} {1 1}]]",
		},
		"sharing in turn": {
			requests: onA(1, 0, 1).sharing().times(3),
			want:     "[[{0 2}] [{1 1}] [{0 2}]]",
		},
		"sharing a set index": {
			requests: onA(1, 0, 1).from(1).sharing().times(2),
			want:     "[[{1 2}] [{1 2}]]",
		},
		"sharing in-process": {
			requests: []request{onA(3, 0).from(0).sharing()},
			want:     "[[{0 3} {0 3} {0 3}]]",
		},
	} {
		if got, err := assign(c.requests); fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v (error %v), want %s", name, got, err, c.want)
		}
	}
}

func TestTooFewGPUsGetsTheArithmeticAndTheFix(t *testing.T) {
	const more = "make more GPUs visible, or share GPUs on purpose (--share-gpu)"
	for _, c := range []struct {
		requests []request
		want     string
	}{
		{
			requests: append([]request{onA(2, 0, 1)}, onB(2, 0, 1, 2, 3).times(3)...),
			want: "too few GPUs for ranks 1-3 on b: 3 processes x 2 GPUs = 6 needed, 4 visible: " +
				"start at most 2 processes there, use at most 1 GPU in each process, " + more,
		},
		{
			requests: []request{asking("a", "c1", 1, 3).masked("3"), asking("a", "c2", 1, 3).sharing()},
			want: "too few GPUs for ranks 0-1 on c1, c2 (one machine): 2 processes x 1 GPU = 2 needed, " +
				`1 visible (rank 0 has CUDA_VISIBLE_DEVICES="3"): start at most 1 process there, ` + more,
		},
		{
			requests: onA(1, 0, 1).from(0).times(2),
			want: "too few GPUs: the first index that was set leaves ranks 0-1 on a with 1 GPU for 2 ranks: " +
				"give each process its own first index, set none, or share GPUs on purpose (--share-gpu)",
		},
		{
			requests: []request{onA(2, 0, 1).from(1)},
			want: "too few GPUs: rank 0 on a asks for 2 GPUs from index 1, but sees 2 GPUs, numbered from 0: " +
				"choose another first index, or set none",
		},
		{
			requests: []request{onA(1).masked("").sharing()},
			want: `too few GPUs: no GPU is visible to rank 0 on a (rank 0 has CUDA_VISIBLE_DEVICES=""): ` +
				"check nvidia-smi -L there, and ask the scheduler or container for GPUs " +
				"(srun --gpus-per-task=1, docker run --gpus all)",
		},
	} {
		_, err := assign(c.requests)
		if got := fmt.Sprint(err); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
		for _, kind := range []error{ErrTooFewGPUs, errors.ErrUnsupported} {
			if !errors.Is(err, kind) {
				t.Errorf("%q does not match %q", err, kind)
			}
		}
	}
}

func TestAFailureKeepsItsTypeAndNamesOnlyItsRanks(t *testing.T) {
	failed := onB(1)
	failed.Failure = newFailure(&Error{Call: "cuInit", Code: 2})
	_, err := assign([]request{onA(1, 0), failed, failed})

	call, found := errors.AsType[*Error](err)
	if !found {
		t.Fatalf("%v holds no *Error", err)
	}
	if !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("%v is not ErrOutOfMemory", err)
	}
	if want := "ranks 1-2 on b: " + call.Error(); err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}

	chooseErr, found := errors.AsType[*ChooseError](err)
	if !found {
		t.Fatalf("%v holds no *ChooseError", err)
	}
	if got, want := chooseErr.Ranks(), []int{1, 2}; !slices.Equal(got, want) {
		t.Errorf("the error names ranks %v, want %v", got, want)
	}
}

// fixedWorld is a World whose AllGather always returns these messages.
type fixedWorld [][]byte

func (fixedWorld) Rank() int                                             { return 0 }
func (w fixedWorld) AllGather(context.Context, []byte) ([][]byte, error) { return w, nil }

func BenchmarkDeciding(b *testing.B) {
	for _, ranks := range []int{1_000, 10_000, 100_000} {
		world := make(fixedWorld, ranks)
		for rank := range world {
			machine := fmt.Sprintf("%034d", rank/8) // This makes each GPU's name as long as a UUID.
			world[rank], _ = json.Marshal(asking(machine, fmt.Sprint("node", rank/8), 1, 0, 1, 2, 3, 4, 5, 6, 7))
		}

		b.Run(fmt.Sprint(ranks), func(b *testing.B) {
			for b.Loop() {
				requests, err := allGatherJSON(b.Context(), world, request{})
				if len(requests) != ranks {
					b.Fatalf("got %d requests (error %v), want %d", len(requests), err, ranks)
				}
				if _, err := assign(requests); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
