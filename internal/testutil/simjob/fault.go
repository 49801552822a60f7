package simjob

import (
	"math"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// never is the time of what does not happen.
const never = math.MaxInt64

// fault is how a run differs from a healthy one. Positions count the culprit's instructions from the job's start.
type fault struct {
	// hangsAt is the position that the culprit's host never launches, and jams is one that never finishes.
	hangsAt, jams int
	replaced      map[int]*instruction
	// killedAt is when the culprit dies, and readAt is when a job that is still at work is read or cancelled.
	killedAt, readAt int64

	// The rest hold from this step on.
	fromStep  int
	pause     int64
	extraWork float64
	slowdown  float64
}

func noFault() fault {
	return fault{hangsAt: -1, jams: -1, killedAt: never, readAt: never, slowdown: 1}
}

func (f Fault) stopsJob() bool { return f != Healthy && f != Straggler && f != SlowTransfer }

func (j *job) placeFault(rehearsal *run) (fault, Truth) {
	f := noFault()
	truth := Truth{Culprit: j.culprit, Host: j.Layout.hostName(j.culprit), Step: time.Duration(rehearsal.meanStep(0))}
	if j.Midway {
		f.fromStep = j.Steps / 2
	}
	if j.Ending != Finished && !j.Fault.stopsJob() {
		f.readAt = j.between(rehearsal.stepEnds[j.Steps-3], rehearsal.stepEnds[j.Steps-2])
	}

	program := j.programs[j.Layout.place(j.culprit, pipeline)]
	step := j.Steps/2 + j.random.IntN(j.Steps-1-j.Steps/2)
	var touched *call
	switch j.Fault {
	case Healthy:
		truth.Culprit = -1
		truth.Host = ""
	case Hang:
		f.hangsAt = step*len(program) + j.random.IntN(len(program))
	case Kill:
		f.killedAt = j.between(rehearsal.stepEnds[step-1], rehearsal.stepEnds[step])
	case KillInOperation:
		f.killedAt, touched = rehearsal.midOperation(step)
	case Straggler:
		j.delay(&f, program, j.Lateness*float64(truth.Step))
	case SlowTransfer:
		f.slowdown = j.Slowdown
	default:
		touched = j.changeProgram(&f, program, step)
	}

	if touched != nil {
		truth.Group = j.groupName(j.culprit, touched.axis)
		truth.Members = j.Layout.members(j.culprit, touched.axis)
		if touched.direction != 0 {
			truth.Members = []int{j.culprit, j.Layout.neighbour(j.culprit, touched.direction)}
			slices.Sort(truth.Members)
		}
	}
	return f, truth
}

func (j *job) between(from, to int64) int64 { return from + j.random.Int64N(to-from) }

func (j *job) delay(f *fault, program []instruction, delay float64) {
	if j.Pauses {
		f.pause = int64(delay)
		return
	}
	var work int64
	for _, in := range program {
		work += in.work
	}
	f.extraWork = delay / float64(work)
}

// changeProgram puts the fault into one instruction of the step, or for a cycle two, and gives the call that it chose.
func (j *job) changeProgram(f *fault, program []instruction, step int) *call {
	if j.Fault == Cycle {
		for !j.logs(step) {
			step++
		}
		last := len(program) - 1
		position := step*len(program) + last
		f.replaced = map[int]*instruction{position - 1: &program[last], position: &program[last-1]}
		return &program[last-1].calls[0]
	}

	index, callIndex := j.chooseCall(program, step)
	position := step*len(program) + index
	changed := program[index]
	changed.calls = slices.Clone(changed.calls)
	switch j.Fault {
	case WrongSize:
		changed.calls[0].bytes *= 2
	case WrongType:
		changed.calls[0].elements = "int32"
	case WrongCollective:
		changed.calls[0].name = activity.Broadcast
	case NeverFinishes:
		f.jams = position
	default:
		changed.calls = slices.Delete(changed.calls, callIndex, callIndex+1)
	}
	f.replaced = map[int]*instruction{position: &changed}
	return &program[index].calls[callIndex]
}

// chooseCall draws one of the step's calls that can have the fault.
func (j *job) chooseCall(program []instruction, step int) (index, callIndex int) {
	wanted := map[Fault]string{SkipSend: activity.Send, SkipReceive: activity.Receive}[j.Fault]
	for {
		index = j.random.IntN(len(program))
		for callIndex, c := range program[index].calls {
			if c.name == wanted || wanted == "" && c.direction == 0 && (c.axis != world || j.logs(step)) {
				return index, callIndex
			}
		}
	}
}

// logs reports whether a step ends with an all-reduce of the world.
func (j *job) logs(step int) bool { return step%logEvery == 0 || step == j.Steps-1 }

// midOperation draws a moment in the step at which one of the culprit's operations runs.
func (r *run) midOperation(step int) (int64, *call) {
	culprit := &r.ranks[r.culprit]
	var inStep []activity.Operation
	for _, op := range culprit.operations {
		if op.GPUStart > r.stepEnds[step-1] && op.GPUStart < r.stepEnds[step] {
			inStep = append(inStep, op)
		}
	}
	op := inStep[r.random.IntN(len(inStep))]
	c := &call{axis: axis(op.Group)}
	if op.IsPointToPoint() {
		c.direction = int(op.Peer) - culprit.stage
	}
	return r.between(op.GPUStart, op.Finished), c
}
