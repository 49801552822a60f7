package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

const shareFix = "share GPUs on purpose (--share-gpu)"

// checkEachAlone finds the requests that could not be met even with no other process about.
func checkEachAlone(requests []request, share bool) error {
	var blind []int
	for rank, r := range requests {
		if len(r.Visible) == 0 {
			blind = append(blind, rank)
		}
	}
	if blind != nil {
		return fmt.Errorf("%w: no GPU is visible to %s on %s%s: check nvidia-smi -L there, and ask the scheduler or container for GPUs (srun --gpus-per-task=1, docker run --gpus all)",
			ErrTooFewGPUs, human.Ranks(blind), hostsOf(requests, blind), maskOf(requests, blind[0]))
	}
	for rank, r := range requests {
		if r.First == nil {
			continue
		}
		if *r.First < 0 || *r.First >= len(r.Visible) || !share && *r.First+r.Count > len(r.Visible) {
			return fmt.Errorf("%w: rank %d on %s asks for %s from index %d, but sees %s, numbered from 0%s: choose another first index, or set none",
				ErrTooFewGPUs, rank, r.Host.Name, human.Count(r.Count, "GPU"), *r.First, human.Count(len(r.Visible), "GPU"), maskOf(requests, rank))
		}
	}
	return nil
}

// shortage does the arithmetic for the processes that can have none but the contested GPUs.
func shortage(requests []request, slots []*slot, contested map[string]bool) error {
	var ranks []int
	needed, pinned := 0, false
	for _, s := range slots {
		if !slices.ContainsFunc(s.candidates(), func(uuid string) bool { return !contested[uuid] }) {
			ranks = append(ranks, s.rank)
			needed++
			pinned = pinned || requests[s.rank].First != nil
		}
	}
	ranks = slices.Compact(ranks)
	who := fmt.Sprintf("%s on %s", human.Ranks(ranks), hostsOf(requests, ranks))
	if pinned {
		return fmt.Errorf("%w: the first index that was set leaves %s with %s for %s: give each process its own first index, set none, or %s",
			ErrTooFewGPUs, who, human.Count(len(contested), "GPU"), human.Count(needed, "rank"), shareFix)
	}

	each := requests[ranks[0]].Count
	sum := fmt.Sprintf("%s x %s = %d", processes(len(ranks)), human.Count(each, "GPU"), needed)
	if slices.ContainsFunc(ranks, func(rank int) bool { return requests[rank].Count != each }) {
		sum = fmt.Sprintf("%d for %s", needed, processes(len(ranks)))
	}
	var fixes []string
	if fit := len(contested) / each; fit > 0 {
		fixes = append(fixes, fmt.Sprintf("start at most %s there", processes(fit)))
	}
	if fit := len(contested) / len(ranks); fit > 0 {
		fixes = append(fixes, fmt.Sprintf("use at most %s in each process", human.Count(fit, "GPU")))
	}
	fixes = append(fixes, "make more GPUs visible", "or "+shareFix)
	return fmt.Errorf("%w for %s: %s needed, %d visible%s: %s",
		ErrTooFewGPUs, who, sum, len(contested), maskOf(requests, ranks[0]), strings.Join(fixes, ", "))
}

func processes(n int) string {
	if n == 1 {
		return "1 process"
	}
	return fmt.Sprintf("%d processes", n)
}

func maskOf(requests []request, rank int) string {
	if mask := requests[rank].Mask; mask != nil {
		return fmt.Sprintf(" (rank %d has CUDA_VISIBLE_DEVICES=%q)", rank, *mask)
	}
	return ""
}

// hostsOf names the ranks' hosts, and says so if they are containers on one machine.
func hostsOf(requests []request, ranks []int) string {
	var names []string
	seen, bootIDs := map[string]bool{}, map[string]bool{}
	for _, rank := range ranks {
		host := requests[rank].Host
		bootIDs[host.BootID] = true
		if !seen[host.Name] {
			seen[host.Name] = true
			names = append(names, host.Name)
		}
	}
	if len(names) > 1 && len(bootIDs) == 1 && !bootIDs[""] {
		return human.List(names) + " (one machine)"
	}
	return human.List(names)
}
