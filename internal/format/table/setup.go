package table

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Past these, the ranks are shown by host, and then the hosts by kind.
const fewRanks, fewHosts = 16, 16

// writeSetUp reports whether the job is split into groups.
func writeSetUp(text *bytes.Buffer, report *result.Report) (grouped bool) {
	software := []string{report.Backend + " back end"}
	if s := report.Software; s.NCCL != "" {
		software = append(software, "NCCL "+s.NCCL, "CUDA "+s.CUDADriver)
	}
	if report.Software.MPI != "" {
		software = append(software, report.Software.MPI)
	}
	hosts := report.Hosts()
	fmt.Fprintf(text, "ncclrun %s: %s\n%s on %s\n", report.Version, strings.Join(software, ", "),
		human.Count(len(report.Ranks), "rank"), human.Count(len(hosts), "host"))
	grouped = slices.ContainsFunc(report.Ranks, func(r result.Rank) bool { return r.Group != report.Ranks[0].Group })
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	defer table.Flush()
	if len(report.Ranks) <= fewRanks {
		for _, r := range report.Ranks {
			fmt.Fprintf(table, "  rank %d\t%s\t", r.Rank, human.Line(r.Host))
			if grouped {
				fmt.Fprintf(table, "group %d\t", r.Group)
			}
			if r.GPUIndex >= 0 {
				fmt.Fprintf(table, "GPU %d\t%s\t", r.GPUIndex, r.PCIAddress)
			}
			fmt.Fprintln(table, r.GPUName)
		}
		return grouped
	}
	ranksOf, gpuOf := map[string][]int{}, map[string]string{}
	for _, r := range report.Ranks {
		ranksOf[r.Host], gpuOf[r.Host] = append(ranksOf[r.Host], r.Rank), r.GPUName
	}
	var kinds []string
	hostsOf := map[string][]string{}
	for _, host := range hosts {
		kind := fmt.Sprintf("%d x %s", len(ranksOf[host]), gpuOf[host])
		if len(hosts) <= fewHosts {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", human.Line(host), human.Ranks(ranksOf[host]), kind)
		} else if hostsOf[kind] = append(hostsOf[kind], host); len(hostsOf[kind]) == 1 {
			kinds = append(kinds, kind)
		}
	}
	for _, kind := range kinds {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", human.Count(len(hostsOf[kind]), "host"), kind, human.Line(human.List(hostsOf[kind])))
	}
	return grouped
}
