package command

import (
	"io"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// WriteExcludeFile lists the hosts at fault, for sbatch --exclude. It leaves the file as it was if the run has no
// host to blame and has not tried them all, since an empty file would say that every host had been cleared.
func WriteExcludeFile(out io.Writer, report *result.Report) error {
	if job.IsCheckpoint(report) {
		settled := *report
		settled.Findings = slices.DeleteFunc(slices.Clone(report.Findings), mayProveShared)
		report = &settled
	}
	if !judgedHosts(report) {
		return job.ErrNothingToWrite
	}
	return records.Exclude(out, report)
}

// WriteHealthyFile lists the hosts that were tested to the end and cleared. A run that has not ended clears none.
func WriteHealthyFile(out io.Writer, report *result.Report) error {
	// An explanation tests nothing, so it clears hosts only if it has no doubt.
	isInDoubt := report.Explain != nil && len(report.Findings) > 0 && len(report.Culprits()) == 0
	if !ranToItsEnd(report) || isInDoubt {
		return nil
	}
	return records.Healthy(out, report)
}

// WriteReasonsFile lists the hosts to drain, each with its reason. A run that was interrupted drains none, since its
// findings may yet have proved to be shared, and the signal itself is no host's fault.
func WriteReasonsFile(out io.Writer, report *result.Report) error {
	if report.Status == result.Interrupted || !judgedHosts(report) {
		return nil
	}
	if report.Command == "check" && len(report.Nodes) == 1 && !ranACollective(report) {
		report = withoutFailedCalls(report)
	}
	return records.Reasons(out, report)
}

// ranACollective reports whether a check has seen NCCL work between the GPUs of a host.
func ranACollective(report *result.Report) bool {
	worked := func(score result.Score) bool { return score.Grade != result.Broken && score.Bandwidth > 0 }
	return report.Check != nil && slices.ContainsFunc(report.Check.Stages, func(stage result.Stage) bool {
		isCollective := stage.Name == result.StageHost || stage.Name == result.StageGPUPairs
		return isCollective && slices.ContainsFunc(stage.Scores, worked)
	})
}

// withoutFailedCalls drops the findings that say only that the driver or NCCL failed. On a host that is checked alone,
// and where nothing worked, a wrong library or setting gives the same. The doctor's findings and wrong data remain.
func withoutFailedCalls(report *result.Report) *result.Report {
	kinds := []string{exit.Code(report.ExitCode).Kind(), "failed_gpu", "failed_host"}
	rest := *report
	rest.Findings = slices.DeleteFunc(slices.Clone(report.Findings), func(finding result.Finding) bool {
		return slices.Contains(kinds, finding.Kind)
	})
	return &rest
}

// NoteUnlistedHosts adds notes about the hosts that the files cannot name.
func NoteUnlistedHosts(report *result.Report) {
	if judgedHosts(report) {
		records.NoteUnlistedHosts(report)
	}
}

// mayProveShared reports whether a finding would cease to blame its host if most hosts came to have the same.
func mayProveShared(finding result.Finding) bool {
	return finding.Kind == result.FailedRank || finding.Kind == result.NoAnswer
}

func leavesRanksUntried(finding result.Finding) bool {
	return finding.Kind == result.FailedRank || finding.Kind == result.Absent || finding.Kind == result.RanAlone
}

func hasVerdict(report *result.Report) bool {
	code := exit.Code(report.ExitCode)
	return code == exit.OK || code == exit.BadVerdict
}

// ranToItsEnd is false for a soak that stopped at wrong data or at its last recovery, though that has a verdict.
func ranToItsEnd(report *result.Report) bool {
	if report.Soak == nil || exit.Code(report.ExitCode) != exit.BadVerdict {
		return hasVerdict(report)
	}
	const slack = 0.99 // The rank whose clock ended the soak may have started it a little sooner.
	return report.Soak.Seconds >= slack*report.Soak.PlannedSeconds
}

// judgedHosts reports whether a run tried every host to its end, or else has a host to blame.
func judgedHosts(report *result.Report) bool {
	if len(report.Culprits()) == 0 {
		return ranToItsEnd(report) && !slices.ContainsFunc(report.Findings, leavesRanksUntried)
	}
	switch report.Command {
	case "doctor":
		return hasVerdict(report) || blamesFew(report)
	case "soak":
		return blamesFew(report)
	}
	// An error before a check's doctor has run, such as bad usage or a missing file, is no host's fault. A hang is.
	return hasVerdict(report) || report.Doctor != nil || exit.Code(report.ExitCode) == exit.Timeout
}

// blamesFew reports whether the hosts that a run names are likely to be at fault, and not its set-up. It is for the
// errors that name whichever ranks had them, with no judge to compare the hosts.
func blamesFew(report *result.Report) bool {
	code := exit.Code(report.ExitCode)
	if report.Status == result.Interrupted || code == exit.Usage || code == exit.Internal && len(report.Ranks) == 0 {
		return false
	}

	failures := 0
	for _, finding := range report.Findings {
		if finding.Kind == code.Kind() {
			failures++
		}
	}
	if !hasVerdict(report) && failures >= watchdog.MaxFailures { // Any number of other hosts may have failed too.
		return false
	}

	if len(report.Nodes) == 1 { // With no others to compare it with, the set-up must have been seen to work.
		return hasVerdict(report) || report.Soak != nil && report.Soak.Operations > 0
	}
	return 2*len(report.Culprits()) <= len(report.Nodes) || onlyAsksForRetry(report)
}

// onlyAsksForRetry holds for a job that could not start, whose report knows only of the absent hosts and its own.
func onlyAsksForRetry(report *result.Report) bool {
	return !slices.ContainsFunc(report.Findings, func(finding result.Finding) bool {
		return finding.Severity == result.Error && finding.Action != result.Retry
	})
}
