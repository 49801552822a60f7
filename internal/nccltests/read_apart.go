package nccltests

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// KeepApart marks the rows of a file's runs of nccl-tests, so that only repeats of one run share a series.
//   - An unknown collective is named after its file and run, so that it matches no other.
//   - Runs that share a case, but may differ in their set-up, get a Group each, in the order of the file.
//
// Runs that differ in their number of ranks need no mark, since every comparison goes by that.
func KeepApart(runs []*result.Report, nameOf func(run int) string) {
	type caseKey struct {
		series result.Series
		bytes  int64
		ranks  int
	}
	type setUpKey struct {
		collective string
		ranks      int
		setUp      string
	}
	groupOf := map[setUpKey]int{}
	groupsOf := map[caseKey]int{} // the number of groups that hold or precede the case

	for i, run := range runs {
		if run.Command != Command || len(run.Results) == 0 {
			continue
		}
		collective := run.Results[0].Collective
		if collective == UnknownCollective {
			collective = fmt.Sprintf("%s (%s)", UnknownCollective, nameOf(i))
		}

		cases := make([]caseKey, len(run.Results))
		firstFree := 0
		for j := range run.Results {
			row := &run.Results[j]
			row.Collective = collective
			cases[j] = caseKey{series: row.Series(), bytes: row.Bytes, ranks: len(run.Ranks)}
			firstFree = max(firstFree, groupsOf[cases[j]])
		}

		key := setUpKey{collective: collective, ranks: len(run.Ranks), setUp: cmp.Or(DescribeSetUp(run), nameOf(i))}
		group, isRepeat := groupOf[key]
		if !isRepeat {
			group = firstFree
			groupOf[key] = group
		}
		for j, c := range cases {
			groupsOf[c] = max(groupsOf[c], group+1)
			run.Results[j].Group = group
		}
		if group > 0 {
			run.Note(fmt.Sprintf("its rows are kept apart as group %d, since an earlier run of the same cases "+
				"had other hosts, GPUs, settings or software, or the file does not say", group))
		}
	}
}

// DescribeSetUp returns a text that repeats of a run share. It is empty if the file lists none of the run's devices.
func DescribeSetUp(run *result.Report) string {
	var devices []string
	for _, rank := range run.Ranks {
		if !rank.Unlisted {
			devices = append(devices, rank.Host+" "+rank.GPUName)
		}
	}
	if len(devices) == 0 {
		return ""
	}
	slices.Sort(devices)

	var settings result.Settings
	if run.Settings != nil {
		settings = *run.Settings
	}
	return fmt.Sprint(devices, splitOf(run), settings.Timing, settings.Devices,
		run.Software.NCCL, run.Version, run.Environment)
}

// splitOf lists the hosts of each communicator, in an order that does not depend on that of the ranks.
func splitOf(run *result.Report) []string {
	var communicators []string
	for _, ranks := range grouping.By(run.Ranks, func(rank result.Rank) int { return rank.Group }) {
		var hosts []string
		for _, rank := range ranks {
			hosts = append(hosts, rank.Host)
		}
		slices.Sort(hosts)
		communicators = append(communicators, fmt.Sprint(hosts))
	}
	slices.Sort(communicators)
	return communicators
}
