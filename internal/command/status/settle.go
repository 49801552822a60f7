package status

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/inspect/hang"
	"github.com/ncclrun/ncclrun/internal/inspect/ras"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// settle corrects what RAS's counts gave, where the recordings know better. It sets the look's movement, and gives the
// findings that stand. Those about ranks that are dead, silent or failed always do.
//
// One process that moves shows that the job does. To show that it does not takes the recordings of all.
func (r *recordings) settle(look *ras.Look, findings []result.Finding) []result.Finding {
	others := slices.DeleteFunc(slices.Clone(findings), restsOnCounts)
	moved := r.moved()
	if slices.ContainsFunc(moved, look.StoodStill) {
		conclude(look, result.Moving)
		return others
	}

	hasFault := (&result.Report{Findings: others}).HasErrors()
	if moved != nil || hasFault || look.Movement == result.Moving || !r.showAll(look.Processes) || !number(r.records) {
		return findings
	}

	// Unless it is told that the job has stopped, the judge passes over waits that are no longer than the job's usual.
	isDoubt := func(cause result.Cause) bool { return cause.Severity != result.Error }
	causes := slices.DeleteFunc(hang.Judge(r.records, hang.Options{}).Causes, isDoubt)
	switch {
	case len(causes) > 0:
		conclude(look, result.Stuck)
		return append(others, stuckFindings(causes)...)
	case r.showAllFinished():
		conclude(look, result.Idle)
		return others
	case len(hang.Judge(r.records, hang.Options{Stopped: true}).Causes) > 0:
		conclude(look, result.Unknown)
		return others
	}
	return findings
}

func restsOnCounts(finding result.Finding) bool {
	return finding.Kind == ras.KindStuck || finding.Kind == ras.KindBehind
}

func conclude(look *ras.Look, movement result.Movement) {
	look.Movement = movement
	look.Basis = result.ByRecordings
}

// showAllFinished reports whether every operation has finished. A recording with a gap may hide one that has not.
func (r *recordings) showAllFinished() bool {
	return !slices.ContainsFunc(r.records, func(record *activity.Record) bool {
		return len(record.Gaps) > 0 || r.later[record.PID].unfinished > 0
	})
}

// stuckFindings gives the judge's causes under the one kind that this command has for a hang.
func stuckFindings(causes []result.Cause) []result.Finding {
	var findings []result.Finding
	for _, cause := range causes {
		finding := cause.Finding()
		finding.Kind = ras.KindStuck
		findings = append(findings, finding)
	}
	return findings
}

// number makes sure that each record has a rank of its own, and reports whether it could. If the launcher gave none,
// it takes the places in a communicator of all the processes.
func number(records []*activity.Record) bool {
	if activity.HaveDistinctRanks(records) {
		return true
	}
	for _, record := range records {
		whole := slices.IndexFunc(record.Groups, func(group activity.Group) bool { return group.Size == len(records) })
		if whole < 0 {
			return false
		}
		record.Rank = record.Groups[whole].Place
		record.WorldSize = len(records)
	}
	return activity.HaveDistinctRanks(records)
}
