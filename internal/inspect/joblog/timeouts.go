package joblog

import (
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/nccllog/hint"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const dumpAdvice = "To name the rank, give PyTorch's dumps too: set TORCH_NCCL_TRACE_BUFFER_SIZE=2000 and " +
	"TORCH_NCCL_DUMP_ON_TIMEOUT=1 (docs/flight-recorder.md). Or run the job with the recorder (docs/recorder.md)."

// firstTimeouts gives the timeouts, unless in each file a connection was lost before them. They then waited for a peer
// that had ended.
func (f *failure) firstTimeouts() []*event {
	isVictims := func(e *event) bool {
		return e.failed() && (e.kind == timedOut || e.kind == peerLost && e.subject != "")
	}
	for _, file := range f.files {
		if at := slices.IndexFunc(file, isVictims); at >= 0 && file[at].kind == timedOut {
			return ofKind(where(f.events, isVictims), timedOut)
		}
	}
	return nil
}

func (f *failure) timeoutCause(timeouts []*event, groups []*group) result.Cause {
	reporters := ranksOf(timeouts)
	name := "a rank"
	if len(reporters) > 0 {
		name = human.Ranks(reporters)
	}
	wait := ""
	if w := timeouts[0].work; w != nil && w.milliseconds > 0 {
		wait = fmt.Sprintf(" after %s", time.Duration(w.milliseconds)*time.Millisecond)
	}

	cause := symptom(timeouts, Timeout, name+" timed out"+wait+", and the log does not show what held the job up")
	cause.Waiting = reporters
	cause.Fix = dumpAdvice
	if containsAny(timeouts[0].text, "clients joined", "client socket", "Rendezvous", "store based barrier") {
		cause.Summary = name + " timed out while the job was starting"
		cause.Fix = "See that every host started its ranks, and that all can reach MASTER_ADDR at MASTER_PORT."
	}

	// Only the first lines are shown, so a group that has a rank behind comes first.
	var telling, others []string
	for _, g := range groups {
		if len(g.behind(reporters)) > 0 {
			telling = append(telling, g.describe(reporters)...)
		} else {
			others = append(others, g.describe(reporters)...)
		}
	}
	const maxSentences = 8
	sentences := slices.Concat(telling, others)
	cause.Evidence = append(cause.Evidence, sentences[:min(len(sentences), maxSentences)]...)
	if quiet := f.ranksOtherThan(reporters); len(quiet) > 0 && len(quiet) <= len(reporters) {
		cause.Evidence = append(cause.Evidence, sentence(human.Ranks(quiet)+" reported no timeout"))
	}
	if clue := f.clue(timeouts[0]); clue != nil {
		cause.Evidence = append(cause.Evidence, "This may be related: "+clue.quote())
		if advice := hint.For(clue.text); advice != "" && clue.isWarning() {
			cause.Fix = advice + ". " + cause.Fix
		}
	}
	return cause
}

// ranksOtherThan gives the job's ranks but for some, which are sorted.
func (f *failure) ranksOtherThan(ranks []int) []int {
	all := make([]int, f.worldSize)
	for rank := range all {
		all[rank] = rank
	}
	return grouping.Without(all, ranks)
}

// clue gives an event that may have made the job stand still, but that is not known to have.
func (f *failure) clue(timeout *event) *event {
	// A rank that raises may hang in its own clean-up, and print the exception only when the others give up.
	late := where(f.late, func(e *event) bool { return e.kind == raised || e.kind == gpuMemoryFull })
	nearby := where(f.events, func(e *event) bool {
		near := e.log == timeout.log && e.line < timeout.line && timeout.line-e.line <= nearLines
		return near && e.tentative && e.kind.isFailure()
	})
	if clues := slices.Concat(f.portsDown(timeout), late, nearby); len(clues) > 0 {
		return clues[0]
	}
	return nil
}
