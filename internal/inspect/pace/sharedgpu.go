package pace

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// sharedGPUs gives the GPUs that several of the records' processes use.
func sharedGPUs(records []*activity.Record) map[string]bool {
	used, shared := map[string]bool{}, map[string]bool{}
	for _, r := range records {
		if r.GPU != "" && used[r.GPU] {
			shared[r.GPU] = true
		}
		used[r.GPU] = true
	}
	return shared
}

func sharesGPU(p *process) bool { return p.sharesGPU }

// timeByHost takes each operation to last from its launch, or the end of the kernel before it, until the host saw it
// end. It is for processes that take turns on a GPU. The one whose turn comes last starts each kernel late, through no
// fault of its own.
func (p *process) timeByHost() {
	// latest is the last end so far by the host's clock, and onGPU by the GPU's. free is when a kernel could begin.
	var latest, onGPU, free int64
	p.turns = make([]time.Duration, len(p.Operations))
	for i := range p.Operations {
		op := &p.Operations[i]
		if !isTimed(op) {
			continue
		}
		if op.GPUStart >= onGPU {
			free = latest
		}
		onGPU = max(onGPU, op.GPUStart+int64(op.Duration))
		latest = max(latest, op.Finished)
		op.GPUStart = max(op.Queued, free)
		took := time.Duration(max(op.Finished-op.GPUStart, 1))
		p.turns[i] = max(took-op.Duration, 0)
		op.Duration = took
	}
}

// unseenTurns is how long a tree's result may have taken to reach a process on a shared GPU, after its reported end.
// Each hop waits for the GPU at least as long as the promptest rank did.
func (j *job) unseenTurns(p *process, operation int) time.Duration {
	op := &p.Operations[operation]
	if !p.sharesGPU || !op.EndsEarly {
		return 0
	}
	return j.meetings[p.meetingOf[operation]].quickestTurn * time.Duration(p.groups[op.Group].size-1)
}
