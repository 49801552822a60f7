package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// complete gives each cause its hosts, and notes what the records leave uncertain. It leaves no list nil, so that
// scripts can always loop over the JSON.
func (o *outcome) complete(recordings, dumps []*activity.Record) {
	e := &o.explanation
	e.Causes = append([]result.Cause{}, e.Causes...)
	e.Traffic = append([]result.Traffic{}, e.Traffic...)
	for i := range e.Causes {
		cause := &e.Causes[i]
		cause.RanOn = o.hostsOf(cause.Ranks, cause.RanOn)
		cause.Ranks = append([]int{}, cause.Ranks...)
		cause.Waiting = append([]int{}, cause.Waiting...)
		cause.Evidence = append([]string{}, cause.Evidence...)
	}

	records := slices.Concat(recordings, dumps)
	if len(records) == 0 {
		o.notes = append(o.notes, "Only a log was read, which shows neither a hang before its timeout nor a straggler.")
		return
	}
	o.noteMissing(records)
	o.noteGaps(records)
	if slices.ContainsFunc(e.Causes, func(c result.Cause) bool { return len(c.Ranks) > 0 && len(c.RanOn) == 0 }) {
		o.notes = append(o.notes, "These files do not say on which host that rank ran. The job's log may.")
	}
}

const incomplete = "incomplete"

// doubtCoverage is for a job in which nothing was found. It warns if a fault may lie in what was not read.
func (o *outcome) doubtCoverage(unusable int) []result.Cause {
	e := o.explanation
	cause := result.Cause{Severity: result.Warning, Kind: incomplete, Fix: "Add or mend the files in the notes."}
	switch {
	case unusable > 0:
		cause.Summary = human.Count(unusable, "file") + " could not be used, and may show a fault"
	case e.Recorded > 0 && 2*e.Recorded <= e.Ranks:
		cause.Summary = fmt.Sprintf("only %d of %d ranks have a record, and a fault may lie in the rest",
			e.Recorded, e.Ranks)
	default:
		return nil
	}
	return []result.Cause{cause}
}

func (o *outcome) hostsOf(ranks []int, known []string) []string {
	hosts := append([]string{}, known...)
	for _, rank := range ranks {
		if host := o.hosts[rank]; host != "" && len(known) == 0 {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (o *outcome) noteMissing(records []*activity.Record) {
	recorded := map[int]bool{}
	for _, r := range records {
		recorded[r.Rank] = true
	}
	var missing []int
	for rank := range min(o.explanation.Ranks, maxRanks) {
		if !recorded[rank] {
			missing = append(missing, rank)
		}
	}
	if len(missing) > 0 {
		o.notes = append(o.notes, "There is no record of "+human.Ranks(missing)+", which alone blames no one.")
	}
}

func (o *outcome) noteGaps(records []*activity.Record) {
	ranksWith := map[string][]int{}
	for _, r := range records {
		for _, gap := range r.Gaps {
			ranksWith[gap] = append(ranksWith[gap], r.Rank)
		}
		if r.LaunchesOnly {
			const unseen = "Without GPU times, an operation that all its ranks launched is not seen to hang."
			ranksWith[unseen] = append(ranksWith[unseen], r.Rank)
		}
		if r.Dropped > 0 {
			const wrapped = "Only the last operations were kept, so a fault in earlier ones would not be seen."
			ranksWith[wrapped] = append(ranksWith[wrapped], r.Rank)
		}
	}
	for _, gap := range slices.Sorted(maps.Keys(ranksWith)) {
		ranks := ranksWith[gap]
		slices.Sort(ranks)
		o.notes = append(o.notes, fmt.Sprintf("%s (%s)", gap, human.Ranks(slices.Compact(ranks))))
	}
}

// fill puts the outcome in a report, in place of any earlier one. The report's ranks are those of the explained job.
func (o *outcome) fill(report *result.Report) {
	report.Explain = &o.explanation
	report.Notes = append([]string{}, o.notes...)
	report.Findings = []result.Finding{}
	for _, cause := range o.explanation.Causes {
		report.Findings = append(report.Findings, cause.Finding())
	}

	report.Ranks = []result.Rank{}
	for _, rank := range slices.Sorted(maps.Keys(o.hosts)) {
		device := result.Device{GPUIndex: -1}
		report.Ranks = append(report.Ranks, result.Rank{Rank: rank, Process: rank, Host: o.hosts[rank], Device: device})
	}
	report.Nodes = map[string]string{}
	for _, host := range slices.Concat(report.Hosts(), report.Culprits()) {
		report.Nodes[host] = cmp.Or(o.nodes[host], hosthash.Host{Name: host}.ShortName())
	}
}
