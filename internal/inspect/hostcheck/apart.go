package hostcheck

import (
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// RankExam is what one rank found. Its fields are exported only so that it can be sent.
type RankExam struct {
	Report   rankReport
	Software result.Software
	Facts    map[string]string
}

// ExamineRank is this rank's part of Run, for a job that cannot count on every rank to finish it.
// It exchanges nothing: the caller collects the outcomes and calls Merge.
func ExamineRank(options Options, at Place) RankExam {
	m := thisMachine()
	e := examine(m, options, at)
	return RankExam{Report: e.report, Software: e.software, Facts: processFacts(m, e.software, e.settings)}
}

// Merge gives what Run would have, for the ranks that have an outcome. At least one has.
func Merge(hosts Hosts, byRank map[int]RankExam) *Exam {
	ranks := slices.Sorted(maps.Keys(byRank))
	variants, leftOut := variantsOf(func(yield func(int, uint64) bool) {
		for _, rank := range ranks {
			if !yield(rank, digestOf(byRank[rank].Facts)) {
				return
			}
		}
	})
	for i, v := range variants {
		variants[i].facts = byRank[v.ranks[0]].Facts
	}

	reports := make([]rankReport, slices.Max(ranks)+1)
	for rank, exam := range byRank {
		reports[rank] = exam.Report
	}
	exam := merge(hosts, ranks, reports, describeVariants(hosts, variants, leftOut))
	exam.Software = byRank[ranks[0]].Software
	return exam
}
