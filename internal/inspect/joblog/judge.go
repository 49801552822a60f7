package joblog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// failure is one run, with each event's rank and host filled in as far as the logs show them.
type failure struct {
	*roster
	// events has those of all the files.
	files  [][]*event
	events []*event
	// origins are the events that nothing before them explains, and late the errors that something does.
	origins, late []*event
	notes         []string
}

// Judge takes the logs of one job. It does not change them.
func Judge(logs []*Log) Account {
	run := selectRun(logs)
	f := &failure{files: run.files, events: slices.Concat(run.files...), notes: run.notes}
	f.roster = identify(run.files, logs)

	spoke := voicesOf(f.events)
	for _, file := range run.files {
		explainExits(file, spoke)
	}
	spoke = voicesOf(f.events) // Some messages have now been given their ranks.
	for _, file := range run.files {
		origins, late := originsIn(file, spoke)
		f.origins = append(f.origins, origins...)
		f.late = append(f.late, late...)
	}

	account := Account{WorldSize: f.worldSize, Hosts: f.hosts}
	switch outside := f.cancellation(); {
	case outside != nil:
		account.Cancelled = true
		f.note("The job was ended from outside, with no earlier error (%s).", outside.quote())
		if clue := f.clue(outside); clue != nil {
			f.note("It may have stood still since %s.", strings.TrimRight(clue.quote(), "."))
		}
	case slices.ContainsFunc(f.events, (*event).failed):
		account.Failed = true
		account.Restarted = run.restarted
		f.explain(&account)
		if !run.restarted {
			f.noteRestart()
		}
	default:
		f.noteSurvived()
	}
	account.Notes = f.notes
	return account
}

func (f *failure) note(format string, arguments ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, arguments...))
}

// cancellation gives the event that ended the job from outside, or nil if there is none or something failed first.
func (f *failure) cancellation() *event {
	var outside *event
	failedElsewhere := false
	for _, file := range f.files {
		first := firstFromOutside(file)
		switch {
		case first == nil:
			if slices.ContainsFunc(file, func(e *event) bool { return e.failed() && e.kind == timedOut }) {
				return nil
			}
			failedElsewhere = failedElsewhere || slices.ContainsFunc(file, (*event).failed)
		case outside == nil || first.kind == cancelled && outside.kind != cancelled:
			outside = first
		}
	}

	// SLURM's word covers every host. A signal to one host's launcher may be the end of a job that failed on another.
	ownFailure := slices.ContainsFunc(f.origins, func(e *event) bool {
		return e.kind != transferFailed && (e.kind != exited || e.number != -sigTerm && e.number != -sigKill)
	})
	if outside == nil || ownFailure || failedElsewhere && outside.kind != cancelled {
		return nil
	}
	return outside
}

func (f *failure) explain(account *Account) {
	if len(f.origins) == 0 {
		f.explainVictims(account)
		return
	}

	account.Conclusive = true
	first := slices.MinFunc(f.origins, func(a, b *event) int { return weight(a) - weight(b) })
	if warning := f.warningBefore(first); warning != nil && warning.kind == disagreed {
		first.kind, first.subject, first.text = warning.kind, warning.subject, warning.text
		first.log, first.line = warning.log, warning.line
	}
	switch {
	case first.kind.isHardware():
		account.Causes = f.hardwareCauses()
	case first.kind == transferFailed:
		account.Causes = []result.Cause{f.networkCause()}
	case first.kind == disagreed:
		account.Causes = []result.Cause{f.disagreementCause(first)}
		if len(account.Causes[0].Ranks) == 0 { // Any rank that suffered may be the one that is wrong.
			account.Causes[0].Waiting = nil
			return
		}
	default:
		account.Causes = []result.Cause{f.programCause(first)}
		// A launcher's task that only exits may have done so because of any of its ranks, or of another task.
		account.Conclusive = first.kind != exited || first.number < 0 || first.rank != unknown
	}
	for i := range account.Causes {
		account.Causes[i].Waiting = f.sufferers(account.Causes[i].Ranks)
	}
}

// explainVictims does what it can where no rank's own failure is in the logs.
func (f *failure) explainVictims(account *Account) {
	timeouts := f.firstTimeouts()
	if len(timeouts) == 0 {
		account.Causes = []result.Cause{f.peerCause()}
		return
	}

	groups := f.groupsOf(ofKind(f.events, timedOut))
	if cause, found := f.mismatchCause(groups); found {
		account.Causes = []result.Cause{cause}
		account.Conclusive = true
		return
	}
	account.Causes = []result.Cause{f.timeoutCause(timeouts, groups)}
	account.Records = f.records(groups, ranksOf(timeouts))
}

// sufferers gives the ranks that failed or were stopped, other than the culprits, which are sorted. Where those are
// unknown, any rank that only exited may be one.
func (f *failure) sufferers(culprits []int) []int {
	suffered := func(e *event) bool { return e.failed() && (e.kind != exited || len(culprits) > 0) }
	return grouping.Without(ranksOf(where(f.events, suffered)), culprits)
}

// noteRestart says where torchrun did not end as it does when it gives up.
func (f *failure) noteRestart() {
	exits := where(f.events, func(e *event) bool { return e.reporter == byTorchrun })
	ended := slices.ContainsFunc(f.events, func(e *event) bool {
		return e.reporter == bySummary || e.reporter == byTasks || e.kind == cancelled
	})
	if len(exits) > 0 && !ended {
		f.note("torchrun printed no summary after %s, so it may have restarted its workers and gone on.",
			exits[len(exits)-1].position())
	}
}

// noteSurvived tells of the errors in a log that shows no failure, without accusing anyone.
func (f *failure) noteSurvived() {
	errors := where(f.events, func(e *event) bool { return e.kind == portDown || e.kind.isFailure() })
	if len(errors) > 0 {
		f.note("The log shows no failure, but has %s that the job may have outlived. The last is %s.",
			human.Count(len(errors), "error"), errors[len(errors)-1].position())
	}
}
