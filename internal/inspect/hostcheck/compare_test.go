package hostcheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// compareFacts compares the facts of a job with two ranks on each host.
func compareFacts(t testing.TB, size int, factsOf func(rank int) map[string]string) ([]result.Finding, *fakeJob) {
	return onEveryRank(t, size, 2, func(world World) ([]result.Finding, error) {
		return compareRanks(t.Context(), world, factsOf(world.Rank()))
	})
}

// messages gives each finding's message, hosts and ranks.
func messages(findings []result.Finding) []string {
	var texts []string
	for _, f := range findings {
		texts = append(texts, fmt.Sprintf("%s %v %v", f.Message, f.Hosts, f.Ranks))
	}
	return texts
}

func TestRanksThatDifferAreNamed(t *testing.T) {
	findings, _ := compareFacts(t, 6, func(rank int) map[string]string {
		facts := map[string]string{"the NCCL version": "2.28.3", "NCCL_PROTO": "LL", "NCCL_ALGO": "Ring"}
		if rank == 0 {
			facts["the NCCL version"] = "2.27.3"
		}
		if rank >= 3 {
			facts["NCCL_PROTO"] = "Simple"
		}
		if rank == 4 {
			delete(facts, "NCCL_ALGO")
		}
		return facts
	})

	want := []string{
		`NCCL_ALGO is not set on rank 4 (node2), but "Ring" on 5 other ranks [node2] [4]`,
		`NCCL_PROTO is "LL" on ranks 0-2 (node0, node1); "Simple" on ranks 3-5 (node1, node2) ` +
			`[node0 node1 node2] [0 1 2 3 4 5]`,
		`the NCCL version is 2.27.3 on rank 0 (node0), but 2.28.3 on 5 other ranks [node0] [0]`,
	}
	if diff := cmp.Diff(want, messages(findings)); diff != "" {
		t.Errorf("findings (-want +got):\n%s", diff)
	}
}

// checkCost checks that a comparison cost one reduction if there was one variant. Otherwise it also gathers a digest
// of up to 16 digits from each rank, and broadcasts the senders and each one's facts, in two exchanges each.
func checkCost(t *testing.T, job *fakeJob, variants int) {
	t.Helper()
	wantExchanges, mostBytes := 1, 0
	if variants > 1 {
		wantExchanges = 2 + 2*(1+variants)
		mostBytes = 16 * job.size
	}

	if got := int(job.exchanges.Load()); got != wantExchanges {
		t.Errorf("took %d exchanges, want %d", got, wantExchanges)
	}
	if got := int(job.gatheredBytes.Load()); got > mostBytes {
		t.Errorf("gathered %d bytes, want at most %d", got, mostBytes)
	}
}

func TestComparingCostsLittleAtAnySize(t *testing.T) {
	usual := map[string]string{"NCCL_ALGO": strings.Repeat("x", 100)}

	t.Run("all alike", func(t *testing.T) {
		findings, job := compareFacts(t, 20_000, func(int) map[string]string { return usual })
		checkCost(t, job, 1)
		if findings != nil {
			t.Errorf("got %q, want no finding", messages(findings))
		}
	})

	t.Run("one differs", func(t *testing.T) {
		const odd = 12_345
		findings, job := compareFacts(t, 20_000, func(rank int) map[string]string {
			if rank == odd {
				return map[string]string{"NCCL_ALGO": "Tree"}
			}
			return usual
		})
		checkCost(t, job, 2)
		if len(findings) != 1 {
			t.Fatalf("got %q, want one finding", messages(findings))
		}
		if !slices.Equal(findings[0].Ranks, []int{odd}) {
			t.Errorf("blamed ranks %v, want %d", findings[0].Ranks, odd)
		}
	})

	t.Run("all differ", func(t *testing.T) {
		findings, job := compareFacts(t, 500, func(rank int) map[string]string {
			return map[string]string{"NCCL_X": fmt.Sprint(rank)}
		})
		checkCost(t, job, maxVariants)
		if len(findings) != 2 {
			t.Fatalf("got %q, want the difference and the ranks left out", messages(findings))
		}
		if message := findings[0].Message; len(message) > 300 {
			t.Errorf("the message is over 300 bytes long: %s", message)
		}
	})
}

func BenchmarkRankZerosShareOf100000(b *testing.B) {
	digests := make([]uint64, 100_000)
	digests[777] = 1
	world := fakeWorld{job: &fakeJob{size: len(digests), perHost: 8}}

	for b.Loop() {
		variants, _ := variantsOf(slices.All(digests))
		for i := range variants {
			variants[i].facts = map[string]string{
				"NCCL_ALGO":        fmt.Sprint(i),
				"the NCCL version": "2.28.3",
				"the CUDA version": "13.0",
			}
		}
		differences(world, variants, perRank)
	}
}
