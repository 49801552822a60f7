package soak

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const stallsKind = "stalls"

// Stalls fail a soak if they took both this share of its time and this many seconds. A busy machine gives a few.
const (
	failingStallShare   = 0.05
	failingStallSeconds = 30
)

// minRepeats is the fewest stalls that name a host or fail a soak. A job that was suspended once has a long one.
const minRepeats = 3

// judgeStalls gives a finding if there were stalls. It names the hosts that stood still in far more than the others.
func judgeStalls(soak *result.Soak, ranks []result.Rank) []result.Finding {
	if soak.Stalls == 0 {
		return nil
	}

	var culprits []result.Rank
	var explained int64
	for _, host := range stallCulprits(soak, ranks) {
		explained += host.Stalls
		for _, rank := range host.Ranks {
			culprits = append(culprits, ranks[rank])
		}
	}
	slices.SortFunc(culprits, func(a, b result.Rank) int { return a.Rank - b.Rank })

	message := fmt.Sprintf("%s took over %d times as long as usual, which cost %s",
		human.Count(int(soak.Stalls), "operation"), stallFactor, human.Microseconds(1e6*soak.StalledSeconds))
	finding := result.Blame(culprits, stallsKind, message)
	if len(culprits) > 0 {
		finding.Message += fmt.Sprintf("; in %d of them %s stood still", explained, result.NameRanks(culprits))
		finding.Fix = "look there for other programs, swapping, a CPU limit, or pauses of a virtual machine"
		finding.Action = result.Inspect
	} else {
		finding.Fix = "no one host was seen to cause them: look in the switches' logs, and run ncclrun check"
	}
	if soak.Stalls < minRepeats || soak.StalledSeconds < max(failingStallSeconds, failingStallShare*soak.Seconds) {
		finding.Severity = result.Warning
	}
	return []result.Finding{finding}
}

// stallCulprits lists the hosts that each stood still in a fifth of the stalls, and four times as often as the median
// host. Where every host is busy, none stands out.
func stallCulprits(soak *result.Soak, ranks []result.Rank) []result.SoakPauses {
	counts := make([]int64, len((&result.Report{Ranks: ranks}).Hosts()))
	for i, host := range soak.Pauses {
		counts[i] = host.Stalls
	}
	slices.Sort(counts)
	var usual int64
	if len(counts) > 1 {
		usual = counts[(len(counts)-1)/2]
	}
	return slices.DeleteFunc(slices.Clone(soak.Pauses), func(host result.SoakPauses) bool {
		return host.Stalls < max(minRepeats, 4*usual) || 5*host.Stalls < soak.Stalls
	})
}
