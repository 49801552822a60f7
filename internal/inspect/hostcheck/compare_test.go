package hostcheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func compareFacts(t testing.TB, size int, factsOf func(rank int) map[string]string) ([]result.Finding, *meeting) {
	return together(t, size, 2, func(m member) ([]result.Finding, error) { return compare(t.Context(), m, factsOf(m.rank)) })
}

func messages(findings []result.Finding) (texts []string) {
	for _, f := range findings {
		texts = append(texts, fmt.Sprint(f.Message, " ", f.Hosts, f.Ranks))
	}
	return texts
}

func TestOddOnesOut(t *testing.T) {
	findings, _ := compareFacts(t, 6, func(rank int) map[string]string {
		facts := map[string]string{"the NCCL version": "2.28.3", "NCCL_PROTO": []string{"LL", "Simple"}[rank/3]}
		if rank == 0 {
			facts["the NCCL version"] = "2.27.3"
		}
		if rank != 4 {
			facts["NCCL_ALGO"] = "Ring"
		}
		return facts
	})
	want := []string{
		`NCCL_ALGO is not set on rank 4 (node2), but "Ring" on 5 other ranks [node2] [4]`,
		`NCCL_PROTO is "LL" on ranks 0-2 (node0, node1); "Simple" on ranks 3-5 (node1, node2) [node0 node1 node2] [0 1 2 3 4 5]`,
		`the NCCL version is 2.27.3 on rank 0 (node0), but 2.28.3 on 5 other ranks [node0] [0]`,
	}
	if diff := cmp.Diff(want, messages(findings)); diff != "" {
		t.Error(diff)
	}
}

func TestComparingCostsLittleAtAnySize(t *testing.T) {
	const size = 20_000
	usual, odd := map[string]string{"NCCL_ALGO": strings.Repeat("x", 100)}, map[string]string{"NCCL_ALGO": "Tree"}
	findings, m := compareFacts(t, size, func(int) map[string]string { return usual })
	if findings != nil || m.calls.Load() != 1 || m.sent.Load() != 0 {
		t.Errorf("alike: %d exchanges, %d bytes gathered, %v", m.calls.Load(), m.sent.Load(), findings)
	}
	findings, m = compareFacts(t, size, func(rank int) map[string]string {
		if rank == 12_345 {
			return odd
		}
		return usual
	})
	if len(findings) != 1 || !slices.Equal(findings[0].Ranks, []int{12_345}) || m.calls.Load() != 5 || m.sent.Load() != 12*size {
		t.Errorf("one odd: %d exchanges, %d bytes gathered, %v", m.calls.Load(), m.sent.Load(), findings)
	}
	findings, m = compareFacts(t, 500, func(rank int) map[string]string { return map[string]string{"NCCL_X": fmt.Sprint(rank)} })
	if len(findings) != 2 || len(findings[0].Message) > 300 || m.calls.Load() != 3+maxVariants {
		t.Errorf("all unlike: %d exchanges, %v", m.calls.Load(), messages(findings))
	}
}

func BenchmarkRankZerosShareOf100000(b *testing.B) {
	digests := slices.Repeat([][]byte{[]byte("the usual 12")}, 100_000)
	digests[777] = []byte("the odd one!")
	world := member{meeting: &meeting{size: len(digests), perHost: 8}}
	for b.Loop() {
		variants, _ := variantsOf(digests)
		for i := range variants {
			variants[i].facts = map[string]string{"NCCL_ALGO": fmt.Sprint(i), "the NCCL version": "2.28.3", "the CUDA version": "13.0"}
		}
		oddOnes(world, variants, false)
	}
}

func TestAFleetIsFoldedAndCompared(t *testing.T) {
	exam, _ := together(t, 12, 2, func(m member) (*Exam, error) {
		f := newFake()
		f.Environ = []string{"NCCL_IB_TIMEOUT=22", "NCCL_API_TOKEN=hunter2"}
		switch m.rank / 2 {
		case 1, 2:
			f.shm.Bavail = 256
		case 3:
			f.nvml.Devices = f.nvml.Devices[:7]
		case 4:
			f.write(belowRoot+switchPort+"/config", "short")
		}
		if m.rank == 11 {
			f.write("proc/self/status", "Cpus_allowed_list:\t3")
		}
		return run(t.Context(), m, f.machine, Options{})
	})
	want := []string{
		"node1, node2: /dev/shm has 1 MiB free, and 8 ranks may need 512 MiB [node1 node2] []",
		"rank 11 (node5): a rank is bound to one core, which NCCL's proxy thread must share with it [node5] [11]",
		"the number of GPUs is 7 on node3, but 8 on 5 other hosts [node3] []",
	}
	if diff := cmp.Diff(want, messages(exam.Findings)); diff != "" {
		t.Error(diff)
	}
	if links := exam.Hosts[5].Links; len(links.NVLink) != 8 || !slices.Equal(links.Network, []float64{50, 50}) {
		t.Errorf("%+v", links)
	}
	for all, parts := range map[bool][]string{
		false: {"node0 (ranks 0-1)", "NCCL_IB_TIMEOUT=22", "ok on 4; warning on node1, node2", "Not checked on node4: ACS.", "0 errors and 3 warnings on 6 hosts."},
		true:  {"node5 (ranks 10-11)", "rank 11: CPU 3"},
	} {
		var out strings.Builder
		if err := exam.Print(&out, all); err != nil || strings.Contains(out.String(), "hunter2") {
			t.Error(err, out.String())
		}
		for _, part := range parts {
			if !strings.Contains(out.String(), part) {
				t.Errorf("no %q in\n%s", part, out.String())
			}
		}
	}
}
