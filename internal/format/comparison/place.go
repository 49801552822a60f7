package comparison

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// place is where a group ran. Its fields are empty if the file does not say.
type place struct {
	// hosts is their sorted names, with spaces between.
	hosts string
	// setUp tells apart the groups on the same hosts: by their GPUs or, in a log, by all that the log says of a run.
	setUp string
}

// placesOf gives a function that finds where a row of a run was measured.
func placesOf(run *result.Report) func(result.Row) place {
	if run.Command == nccltests.Command { // Each row is of all the run's ranks, however they were split.
		whole := place{hosts: hostsOf(run.Ranks), setUp: nccltests.DescribeSetUp(run)}
		return func(result.Row) place { return whole }
	}

	places := map[int]place{}
	for _, ranks := range communicatorsOf(run) {
		var devices []string
		for _, rank := range ranks {
			devices = append(devices, rank.Host+" "+cmp.Or(rank.PCIAddress, strconv.Itoa(rank.LocalRank)))
		}
		slices.Sort(devices)
		places[ranks[0].Group] = place{hosts: hostsOf(ranks), setUp: strings.Join(devices, " ")}
	}
	return func(row result.Row) place { return places[row.Group] }
}

func hostsOf(ranks []result.Rank) string {
	hosts := (&result.Report{Ranks: ranks}).Hosts()
	slices.Sort(hosts)
	return strings.Join(hosts, " ")
}

func (p place) String() string {
	if p.hosts == "" {
		return "hosts not listed"
	}
	return human.List(strings.Fields(p.hosts))
}

func communicatorsOf(run *result.Report) [][]result.Rank {
	return grouping.By(run.Ranks, func(rank result.Rank) int { return rank.Group })
}

// listsAllRanks reports whether it is known how a run was split.
func listsAllRanks(run *result.Report) bool {
	return len(run.Ranks) > 0 && !slices.ContainsFunc(run.Ranks, func(rank result.Rank) bool { return rank.Unlisted })
}

// notSplit describes a run with one communicator.
const notSplit = "not split"

// describeSplit says how NCCL_TESTS_SPLIT divided a run, as in "2 ranks on 2 hosts". It is empty if that is not known.
func describeSplit(run *result.Report) string {
	return describeCommunicators(run, func(ranks []result.Rank) string {
		hosts := len(strings.Fields(hostsOf(ranks)))
		return fmt.Sprintf("%s on %s", human.Count(len(ranks), "rank"), human.Count(hosts, "host"))
	})
}

// describeCommunicators lists the different descriptions of a run's communicators.
func describeCommunicators(run *result.Report, describe func([]result.Rank) string) string {
	if !listsAllRanks(run) {
		return ""
	}
	communicators := communicatorsOf(run)
	if len(communicators) == 1 {
		return notSplit
	}
	var texts []string
	for _, ranks := range communicators {
		texts = append(texts, describe(ranks))
	}
	slices.Sort(texts)
	return human.List(slices.Compact(texts))
}
