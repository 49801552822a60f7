package joblog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/nccllog/hint"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxSummaryBytes is the most of an error's text that a summary takes.
const maxSummaryBytes = 120

// programCause describes an origin that is no evidence against hardware, with the others that are like it.
func (f *failure) programCause(first *event) result.Cause {
	gist := gistOf(first.text)
	isAlike := func(e *event) bool {
		byText := e.kind == raised || e.kind == ncclFailed
		return e.kind == first.kind && e.number == first.number && (!byText || gistOf(e.text) == gist)
	}
	alike := where(f.origins, isAlike)
	if first.kind == hostMemoryFull {
		// SLURM does not say which process was killed, and the launcher does not say why.
		if killed := where(f.origins, func(e *event) bool { return e.number == -sigKill }); len(ranksOf(killed)) > 0 {
			alike = append([]*event{first}, killed...)
		}
	}
	alike = slices.Insert(alike, 0, first)

	cause := describe(first, alike)
	cause.Frames = first.frames
	warning := f.warningBefore(first)
	if warning != nil {
		cause.Evidence = append(cause.Evidence, warning.quote())
	}
	if first.kind == ncclFailed && (warning != nil || first.hasReason || first.isWarning()) {
		cause.Fix = "Act on NCCL's reason, which is quoted, and run ncclrun doctor on that host."
	}
	if first.kind != raised && first.kind != exited {
		if advice := hint.For(strings.Join(cause.Evidence, "; ")); advice != "" {
			cause.Fix = advice + "."
			cause.Action = result.Configure
		}
	}

	others := where(f.origins, func(e *event) bool {
		return e.isMessage() && e.rank != unknown && len(grouping.Without([]int{e.rank}, cause.Ranks)) > 0
	})
	if len(others) > 0 {
		cause.Evidence = append(cause.Evidence, sentence(who(others)+" had other errors, as at "+others[0].position()))
	}
	return cause
}

// warningBefore finds the warning of NCCL's that says more than the error that PyTorch made of it.
func (f *failure) warningBefore(first *event) *event {
	if first.kind != ncclFailed || first.isWarning() {
		return nil
	}
	for _, e := range f.events {
		near := e.log != first.log || e.line < first.line && first.line-e.line <= nearLines
		if e.isWarning() && e.kind.isFailure() && !e.kind.isVictims() && near && e.mayBe(first.speaker) {
			return e
		}
	}
	return nil
}

func describe(first *event, alike []*event) result.Cause {
	name := who(alike)
	text := clip(first.text, maxSummaryBytes)
	var cause result.Cause
	switch first.kind {
	case exited:
		return describeExit(first, alike)
	case gpuMemoryFull:
		cause = causeBy(alike, OutOfMemory, name+" ran out of GPU memory")
		cause.Fix = "Use a smaller batch, or shard or checkpoint more of the model. " +
			"If the job used to fit, look with nvidia-smi for another process on that GPU."
		cause.Action = result.Configure
	case hostMemoryFull:
		cause = causeBy(alike, OutOfMemory, name+" ran out of host memory")
		cause.Fix = "Give the job more memory (--mem, or the pod's limit), or use fewer data loader workers."
		cause.Action = result.Configure
	case cudaFailed:
		_, detail, found := strings.Cut(first.text, "CUDA error: ")
		if found {
			text = clip(detail, maxSummaryBytes)
		}
		cause = causeBy(alike, CUDAError, name+" had a CUDA error: "+text)
		cause.Fix = "This is most often the program's own: run it with CUDA_LAUNCH_BLOCKING=1 to find the kernel. " +
			"If it returns on the same GPU, run ncclrun doctor there to look for Xids."
	case ncclFailed:
		cause = causeBy(alike, NCCLError, name+" had an error in NCCL")
		cause.Fix = "Run the job with NCCL_DEBUG=WARN to see NCCL's reason, and run ncclrun doctor on that host."
	default:
		cause = causeBy(alike, Exception, name+" raised "+text)
		cause.Fix = "Fix that error in the program, its data or its settings. The other ranks' errors follow from it."
	}
	return cause
}

func describeExit(first *event, alike []*event) result.Cause {
	if first.number >= 0 {
		cause := causeBy(alike, Exited, fmt.Sprintf("%s exited with code %d, and printed no error that explains it",
			who(alike), first.number))
		cause.Fix = "Look in that process's own output, which a launcher may have sent to another file."
		return cause
	}

	cause := causeBy(alike, Killed, fmt.Sprintf("%s ended on %s", who(alike), signalName(-first.number)))
	switch -first.number {
	case sigKill:
		cause.Fix = "This is most often the kernel's answer to a lack of host memory: look for \"Out of memory\" in " +
			"that host's dmesg, and at the job's memory limit."
	case sigBus:
		cause.Fix = "See whether /dev/shm is full (--shm-size), or a file that the process had mapped was cut short."
	case sigTerm, sigInt:
		cause.Fix = "Find what sent the signal: the launcher did not."
	default:
		cause.Fix = "Run the job with PYTHONFAULTHANDLER=1, or with core dumps on, to see where it crashes."
	}
	return cause
}
