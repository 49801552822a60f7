package expected

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Fleet is what the bandwidths of a check were measured on.
type Fleet struct {
	Ranks     []result.Rank
	Inventory []result.HostInventory
	// Parts has the GPU of each rank that has it to itself. No other rank's figures are judged.
	Parts map[int]result.Part
	// PCIe has the GB/s of each GPU's link, by UUID, where that is known.
	PCIe map[string]float64
}

// JudgeGPUs holds the stages inside a host to what is expected. It gives the stages with their new grades.
func (f Fleet) JudgeGPUs(stages []result.Stage) (judged []result.Stage, findings []result.Finding) {
	judged = slices.Clone(stages)
	for i, stage := range stages {
		var misses []Miss
		hosts := map[string]bool{}
		judged[i].Scores = slices.Clone(stage.Scores)
		for n, score := range stage.Scores {
			want := f.expectationOf(stage, score)
			if want == (Expectation{}) {
				continue
			}
			hosts[score.Host] = true
			judged[i].Scores[n].Grade = want.Regrade(score.Grade, score.Bandwidth)
			if want.Miss(score.Bandwidth) != "" && !score.Grade.IsFault() {
				misses = append(misses, f.missOf(stage, score, want))
			}
		}
		findings = append(findings, Findings(misses, len(hosts))...)
	}
	return judged, findings
}

func (f Fleet) expectationOf(stage result.Stage, score result.Score) Expectation {
	if !f.isJudged(score) {
		return Expectation{}
	}
	gpu := f.Ranks[score.Ranks[0]]
	known := cards[gpu.GPUName]
	switch {
	case stage.Name == result.StageMemory && stage.Bytes >= fillsMemory:
		return Expectation{allowed: known.memoryPeak, measured: measuredOn[gpu.GPUName].memory}
	case stage.Bytes < fillsLink:
	// This never fails, since a PCIe switch's link to the CPU may be narrower than the card's own.
	case stage.Name == result.StageHostCopy && f.hostLinkOf(gpu) >= known.hostCopy:
		return Expectation{published: known.hostCopy}
	case stage.Name == result.StageHost && len(score.Ranks) == 8:
		return Expectation{published: known.allReduceOf8}
	}
	return Expectation{}
}

func (f Fleet) isJudged(score result.Score) bool {
	isExempt := func(rank int) bool {
		_, isAlone := f.Parts[rank]
		return !isAlone || cards[f.Ranks[rank].GPUName] == card{}
	}
	return len(score.Ranks) > 0 && !slices.ContainsFunc(score.Ranks, isExempt)
}

// hostLinkOf is the GB/s of a GPU's link to its host, which may be older than the card.
func (f Fleet) hostLinkOf(gpu result.Rank) float64 {
	link := cards[gpu.GPUName].hostLink
	if actual := f.PCIe[gpu.GPUUUID]; actual > 0 {
		return min(link, actual)
	}
	return link
}

func (f Fleet) missOf(stage result.Stage, score result.Score, want Expectation) Miss {
	miss := Miss{Severity: want.Miss(score.Bandwidth), Evidence: stage.Title()}
	for _, rank := range score.Ranks {
		miss.Ranks = append(miss.Ranks, f.Ranks[rank])
		miss.Parts = append(miss.Parts, f.Parts[rank])
	}
	if len(miss.Ranks) == 1 {
		miss.Evidence += " of " + miss.Ranks[0].NameGPU()
	}
	miss.Evidence += " " + want.Shortfall(score.Bandwidth, "GB/s")
	return miss
}

// rdmaNetwork is NCCL's name for InfiniBand and RoCE.
const rdmaNetwork = "IB"

// JudgeNICs holds the median RDMA NIC to its link's speed. It blames no host, since comparing the hosts has found any
// that is slower than the rest. Each NIC counts with its best GPU, and is held to the slowest link, since a pair runs
// at the speed of its slower end.
func (f Fleet) JudgeNICs(stages []result.Stage) []result.Finding {
	type usedNIC struct{ host, name string }
	gigabits := map[usedNIC]float64{}
	for _, host := range f.Inventory {
		for _, nic := range host.NICs {
			gigabits[usedNIC{host.Name, nic.Name}] = nic.Gigabits
		}
	}

	best := map[usedNIC]float64{}
	slowestLink, slowestBus := math.Inf(1), math.Inf(1)
	for _, stage := range stages {
		if stage.Name != result.StageNIC && stage.Name != result.StageRail || stage.Bytes < fillsLink {
			continue
		}
		for _, score := range stage.Scores {
			if !f.isJudged(score) || score.Grade.IsFault() || score.Network != rdmaNetwork || len(score.NICs) != 1 {
				continue
			}
			if nic := (usedNIC{score.Host, score.NICs[0]}); gigabits[nic] > 0 {
				best[nic] = max(best[nic], score.Bandwidth)
				slowestLink = min(slowestLink, gigabits[nic])
				slowestBus = min(slowestBus, f.hostLinkOf(f.Ranks[score.Ranks[0]]))
			}
		}
	}
	if len(best) == 0 {
		return nil
	}

	want := Expectation{allowed: min(slowestLink/8, slowestBus)}
	if published := publishedForNIC[slowestLink]; published <= slowestBus {
		want.published = published
	}
	median := result.Median(slices.Collect(maps.Values(best)))
	if severity := want.Miss(median); severity != "" {
		evidence := fmt.Sprintf("its NICs of %g Gb/s %s", slowestLink, want.Shortfall(median, "GB/s"))
		return []result.Finding{fleetFinding(severity, evidence)}
	}
	return nil
}
