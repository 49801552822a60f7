package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/placement"
)

const shareFix = "share GPUs on purpose (--share-gpu)"

// checkEachAlone fails if a request could not be met even if there were no other process.
func checkEachAlone(requests []request, share bool) error {
	var withoutGPU []int
	for rank, r := range requests {
		if len(r.Visible) == 0 {
			withoutGPU = append(withoutGPU, rank)
		}
	}
	if withoutGPU != nil {
		const fix = "check nvidia-smi -L there, and ask the scheduler or container for GPUs " +
			"(srun --gpus-per-task=1, docker run --gpus all)"
		return fmt.Errorf("%w: no GPU is visible to %s%s: %s",
			ErrTooFewGPUs, describeRanks(requests, withoutGPU), describeMask(requests, withoutGPU[0]), fix)
	}

	for rank, r := range requests {
		if r.First == nil {
			continue
		}
		first, visible := *r.First, len(r.Visible)
		startsOutside := first < 0 || first >= visible
		endsOutside := first+r.Count > visible
		if startsOutside || endsOutside && !share {
			asks := fmt.Sprintf("rank %d on %s asks for %s from index %d", rank, r.Host.Name, gpus(r.Count), first)
			return fmt.Errorf("%w: %s, but sees %s, numbered from 0%s: choose another first index, or set none",
				ErrTooFewGPUs, asks, gpus(visible), describeMask(requests, rank))
		}
	}
	return nil
}

// shortageError says which processes can have none but the contested GPUs, how many they need, and what would help.
func shortageError(requests []request, slots []*placement.Slot, contested map[string]bool) error {
	isUncontested := func(uuid string) bool { return !contested[uuid] }
	var ranks []int
	for _, s := range slots {
		if !slices.ContainsFunc(s.Candidates(), isUncontested) {
			ranks = append(ranks, s.Process)
		}
	}
	needed, available := len(ranks), len(contested)
	ranks = slices.Compact(ranks)
	who := describeRanks(requests, ranks)

	if slices.ContainsFunc(ranks, func(rank int) bool { return requests[rank].First != nil }) {
		const fix = "give each process its own first index, set none, or " + shareFix
		return fmt.Errorf("%w: the first index that was set leaves %s with %s for %s: %s",
			ErrTooFewGPUs, who, gpus(available), human.Count(needed, "rank"), fix)
	}

	each := requests[ranks[0]].Count
	sum := fmt.Sprintf("%s x %s = %d", processes(len(ranks)), gpus(each), needed)
	if slices.ContainsFunc(ranks, func(rank int) bool { return requests[rank].Count != each }) {
		sum = fmt.Sprintf("%d for %s", needed, processes(len(ranks)))
	}

	var fixes []string
	if fit := available / each; fit > 0 {
		fixes = append(fixes, fmt.Sprintf("start at most %s there", processes(fit)))
	}
	if fit := available / len(ranks); fit > 0 {
		fixes = append(fixes, fmt.Sprintf("use at most %s in each process", gpus(fit)))
	}
	fixes = append(fixes, "make more GPUs visible", "or "+shareFix)

	return fmt.Errorf("%w for %s: %s needed, %d visible%s: %s",
		ErrTooFewGPUs, who, sum, available, describeMask(requests, ranks[0]), strings.Join(fixes, ", "))
}

func gpus(n int) string { return human.Count(n, "GPU") }

func processes(n int) string {
	if n == 1 {
		return "1 process"
	}
	return fmt.Sprintf("%d processes", n)
}

// describeMask returns a remark on the rank's CUDA_VISIBLE_DEVICES, or "" if that is not set.
func describeMask(requests []request, rank int) string {
	if mask := requests[rank].Mask; mask != nil {
		return fmt.Sprintf(" (rank %d has CUDA_VISIBLE_DEVICES=%q)", rank, *mask)
	}
	return ""
}

// describeRanks names ranks and their hosts, as in "ranks 0-1 on a, b". It says so if the hosts are containers on one
// machine.
func describeRanks(requests []request, ranks []int) string {
	var names []string
	seen := map[string]bool{}
	bootIDs := map[string]bool{}
	for _, rank := range ranks {
		host := requests[rank].Host
		bootIDs[host.BootID] = true
		if !seen[host.Name] {
			seen[host.Name] = true
			names = append(names, host.Name)
		}
	}

	text := human.Ranks(ranks) + " on " + human.List(names)
	if len(names) > 1 && len(bootIDs) == 1 && !bootIDs[""] {
		text += " (one machine)"
	}
	return text
}
