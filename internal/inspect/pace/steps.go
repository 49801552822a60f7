package pace

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// leastSteps is the fewest steps by which a rank is judged.
const leastSteps = 4

// step is how one process spent one step. Its times are in seconds.
type step struct {
	span
	length float64
	// collectives and transfers are the time in the kernels of collectives, and of sends and receives.
	collectives, transfers float64
	// waits is the time by which the last ranks of its collectives held the process up, and shortest is the time of
	// those ranks' kernels.
	waits, shortest float64
	// firstWaits has only those of the collectives that follow one that blocks.
	firstWaits float64
	// unseenTurns is how much of its own work may only be waits for a shared GPU.
	unseenTurns float64
}

func lengthOf(s step) float64 { return s.length }

func operationsOf(s step) float64 { return float64(s.to - s.from) }

// own is what is left of the step for the process's own work. Waiting for another rank does not add to it, so it is
// high only where the waits end.
func (s step) own() float64 { return s.length - s.waits - s.shortest - s.transfers }

// awaited is higher than that of the process's replicas by as much as they wait for it, whatever made it late.
func (s step) awaited() float64 { return s.length - s.waits }

// outside is the time in no kernel of NCCL. It orders the ranks that are late without any guess at which collectives
// block, but does not measure them, since it counts a delay again in each collective that shows it.
func (s step) outside() float64 { return s.length - s.collectives - s.transfers }

// timeSteps gives each process its steps.
func (j *job) timeSteps() {
	for _, p := range j.processes {
		p.steps = p.timedSteps()
		p.addKernelTimes()
		j.observeBlocking(p)
	}
	for _, p := range j.processes {
		j.addWaits(p)
	}
}

// timedSteps gives the steps in which every operation was timed, other than the job's first.
func (p *process) timedSteps() (steps []step) {
	if p.hasSeveralGPUs {
		return nil
	}
	spans := findSteps(p)
	if p.Dropped == 0 && len(spans) > 0 {
		spans = spans[1:]
	}
	p.hasStarts = slices.ContainsFunc(p.Operations, func(op activity.Operation) bool { return op.GPUStart != 0 })
	for _, s := range spans {
		first, next := &p.Operations[s.from], &p.Operations[s.to]
		length := time.Duration(next.Queued - first.Queued)
		if p.hasStarts {
			length = time.Duration(next.GPUStart - first.GPUStart)
		}
		if length > 0 && p.isTimedThrough(s) {
			steps = append(steps, step{span: s, length: length.Seconds()})
		}
	}
	return steps
}

func (p *process) isTimedThrough(s span) bool {
	for i := s.from; i <= s.to; i++ {
		op := &p.Operations[i]
		isMatched := op.IsPointToPoint() || p.meetingOf[i] >= 0
		if p.groups[op.Group].size > 1 && (!isTimed(op) || !isMatched || p.hasStarts && op.GPUStart == 0) {
			return false
		}
	}
	return true
}

// addKernelTimes counts only once the time that is shared by sends and receives, or by the collectives of a group.
func (p *process) addKernelTimes() {
	var transfers cover
	collectives := make([]cover, len(p.Groups))
	for n := range p.steps {
		s := &p.steps[n]
		for i := s.from; i < s.to; i++ {
			if op := &p.Operations[i]; op.IsPointToPoint() {
				s.transfers += transfers.add(op)
			} else {
				s.collectives += collectives[op.Group].add(op)
			}
		}
	}
}

// cover follows the time that a row of kernels takes up.
type cover struct {
	last  *activity.Operation
	until int64
}

// add gives the seconds of an operation that no earlier one covers.
func (c *cover) add(op *activity.Operation) float64 {
	last := c.last
	c.last = op
	if op.GPUStart == 0 {
		// With no starts, the calls of one batch show only by having the same time.
		if last != nil && last.Duration == op.Duration {
			return 0
		}
		return op.Duration.Seconds()
	}
	from := op.GPUStart
	if last != nil {
		from = max(from, c.until)
	}
	c.until = max(from, op.GPUStart+int64(op.Duration))
	return time.Duration(c.until - from).Seconds()
}
