// Package pace finds what slows a job that does not hang, and sums up its traffic. It compares only lengths of time,
// so the records need no common clock.
package pace

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The kinds of cause.
const (
	// Straggler is a rank that the others keep waiting for, and that is not late because it waits itself.
	Straggler = "straggler"
	// SlowTransfer is operations that are slow even for the rank that comes last.
	SlowTransfer = "slow_transfer"
)

// Verdict is what the records show of a job's pace.
type Verdict struct {
	Causes []result.Cause
	// Notes are whole sentences about what could not be judged.
	Notes   []string
	Traffic []result.Traffic
}

// Judge takes the records of one job from one source, with at most one for each process. Each has its Rank.
func Judge(records []*activity.Record) Verdict {
	j := index(records, nil)
	verdict := Verdict{Traffic: j.traffic()}
	switch {
	case !slices.ContainsFunc(records, hasOperations):
	case !slices.ContainsFunc(records, hasDurations):
		verdict.Notes = []string{noTimesNote(records[0].Source)}
	default:
		// The traffic keeps the GPUs' own times, so only a job that shares one is indexed again.
		if shared := sharedGPUs(records); len(shared) > 0 {
			j = index(records, shared)
		}
		verdict.Causes, verdict.Notes = j.findCauses()
	}
	return verdict
}

func (j *job) findCauses() (causes []result.Cause, notes []string) {
	j.timeSteps()
	sets := j.replicaSets()

	slow := j.slowChannels()
	// A straggler with no record goes first, since those that wait for it unseen can seem late themselves.
	if !slices.ContainsFunc(slow, slowChannel.isComplete) {
		causes = j.absentStraggler(sets)
	}
	if len(causes) == 0 {
		causes = j.stragglers(sets)
	}
	if len(causes) > 0 {
		// A member with no record may have been held up by the straggler, and have made its group look slow.
		slow = slices.DeleteFunc(slow, func(s slowChannel) bool { return !s.isComplete() })
	}
	if len(slow) > 0 {
		causes = append(causes, j.slowTransfer(slow))
	}
	return causes, j.notes(sets)
}

func hasOperations(record *activity.Record) bool { return len(record.Operations) > 0 }

func hasDurations(record *activity.Record) bool {
	return slices.ContainsFunc(record.Operations, func(op activity.Operation) bool { return isTimed(&op) })
}

func noTimesNote(source activity.Source) string {
	const note = "Stragglers and slow transfers were not looked for, since the records have no GPU times."
	if source == activity.FlightRecorder {
		return note + " PyTorch records them with TORCH_NCCL_ENABLE_TIMING=1."
	}
	return note
}

// notes names the ranks that could have been stragglers unnoticed.
func (j *job) notes(sets [][]*process) (notes []string) {
	var several, short, alone []*process
	for _, p := range j.processes {
		switch {
		case p.hasSeveralGPUs:
			several = append(several, p)
		case len(p.steps) < leastSteps:
			short = append(short, p)
		}
	}
	for _, set := range sets {
		if len(set) == 1 {
			alone = append(alone, set[0])
		}
	}

	add := func(processes []*process, reason string) {
		if len(processes) > 0 {
			who := human.Ranks(ranksOf(processes))
			notes = append(notes, fmt.Sprintf("No straggler was looked for in %s: %s.", who, reason))
		}
	}
	add(several, "a process that drives several GPUs mixes their times")
	add(short, fmt.Sprintf("that takes %d whole steps with GPU times, after the first", leastSteps))
	add(alone, "with no other recorded rank that does the same work, a slow rank looks like a heavy stage")
	if slices.ContainsFunc(j.processes, sharesGPU) {
		notes = append(notes, "Ranks share a GPU, so they were timed by their hosts, and not held to any link's speed.")
	} else if slices.ContainsFunc(j.series, func(s *series) bool { return s.endsEarly && s.bytes >= payloadBytes }) {
		notes = append(notes, "NCCL reports early ends for trees, NVLS and batched receives. "+
			"Their waits are estimated, and no slow transfer was looked for in them.")
	}
	if slices.ContainsFunc(j.groups, func(g *group) bool { return !g.isComplete() }) {
		notes = append(notes, "A straggler among the ranks that left no record may go unnoticed.")
	}
	return notes
}
