package history_test

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
)

func condense(night int, report *result.Report) history.Run {
	return history.Condense(runfile.File{Name: nightly.FileName(night), Runs: []*result.Report{report}})[0]
}

// nights gives a fleet's first nights. The edits may change each report first.
func nights(fleet nightly.Fleet, count int, edits ...func(int, *result.Report)) []history.Run {
	runs := make([]history.Run, count)
	for night := range runs {
		report := fleet.Report(night)
		for _, edit := range edits {
			edit(night, report)
		}
		runs[night] = condense(night, report)
	}
	return runs
}

func build(runs ...history.Run) *history.History {
	var builder history.Builder
	builder.Add(runs)
	return builder.History()
}

func judgeLast(runs []history.Run) *history.Judgement {
	return history.Judge(build(runs...), len(runs)-1, history.Options{})
}

func errorsOf(judged *history.Judgement) []result.Finding {
	isWarning := func(f result.Finding) bool { return f.Severity != result.Error }
	return slices.DeleteFunc(slices.Clone(judged.Findings), isWarning)
}

// culpritsOf has an entry for each part of each error: its kind, the hosts that it blames, and the part's name.
func culpritsOf(judged *history.Judgement) (culprits []string) {
	for _, finding := range errorsOf(judged) {
		if len(finding.Parts) == 0 {
			culprits = append(culprits, fmt.Sprint(finding.Kind, " ", finding.Hosts))
		}
		for _, part := range finding.Parts {
			culprits = append(culprits, fmt.Sprint(finding.Kind, " ", finding.Hosts, " ", part.Name))
		}
	}
	return culprits
}

// nameOf gives the entry of culpritsOf for a site that has declined alone.
func nameOf(site nightly.Site) string {
	host := nightly.HostName(site.Host)
	switch site.Stage {
	case result.StageRail:
		return fmt.Sprintf("declining_link [%s] mlx5_%d", host, site.Index)
	case result.StageHost:
		return fmt.Sprintf("declining_host [%s] %[1]s", host)
	}
	return fmt.Sprintf("declining_gpu [%s] GPU %d", host, site.Index)
}
