package simjob

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// lead is how many kernels a host may have launched that have not finished.
const lead = 24

// run is one execution of a job. It follows the dependencies and not the clock, so each rank goes as far as it can.
type run struct {
	*job
	fault fault
	ranks []rank
	// meetings has each group's open collective, at the index of its first member.
	meetings [axes][]meeting
	// ready holds the ranks that may be able to go on.
	ready []int
	// stepEnds has the time at which the culprit's GPU ended each step.
	stepEnds []int64
	// lastEvent is the latest time at which an operation finished.
	lastEvent int64
}

// rank is the state of one process and its GPU.
type rank struct {
	id, stage int
	program   []instruction
	diesAt    int64
	isReady   bool

	// launched is how many kernels the host has launched, and hostTime is when it launched the last.
	launched int
	hostTime int64
	// kernels has the latest ones, by their position modulo lead.
	kernels [lead]kernel
	// retired has the ends of the kernels before those.
	retired [lead]int64
	streams [streams]stream

	// operations has the true times until the record is made. Its Group is an axis. It is nil if none are kept.
	operations  []activity.Operation
	collectives [axes]int64
	transfers   [4]int64
	// offers has the start of each send or receive that waits for its peer, or 0.
	offers [4]int64
}

// kernel is an instruction that has been launched.
type kernel struct {
	*instruction
	queued, finished int64
	// operation is the index of its first call among the rank's operations.
	operation int
}

type stream struct {
	// position is that of the kernel which runs, or of the next to look at.
	position int
	freeAt   int64
	// open is how many calls of the running kernel have not ended, and endsAt is the latest end of the others.
	open   int
	endsAt int64
}

// nothing takes the place of an all-reduce of the world in the steps that have none.
var nothing instruction

func (j *job) execute(f fault, keeps func(rank int) bool) *run {
	r := &run{job: j, fault: f, ranks: make([]rank, j.Layout.Ranks())}
	for a := range axes {
		r.meetings[a] = make([]meeting, len(r.ranks))
	}
	for id := range r.ranks {
		k := &r.ranks[id]
		k.id = id
		k.stage = j.Layout.place(id, pipeline)
		k.program = j.programs[k.stage]
		k.diesAt = r.death(id)
		if keeps(id) {
			k.operations = make([]activity.Operation, 0, j.Steps*countCalls(k.program))
		}
		r.wake(k)
	}

	for len(r.ready) > 0 {
		k := &r.ranks[r.ready[len(r.ready)-1]]
		r.ready = r.ready[:len(r.ready)-1]
		k.isReady = false
		for moved := true; moved; {
			moved = r.launch(k)
			moved = r.start(k, mainStream) || moved
			moved = r.start(k, sideStream) || moved
		}
	}
	return r
}

func countCalls(program []instruction) (count int) {
	for _, in := range program {
		count += len(in.calls)
	}
	return count
}

func (r *run) death(id int) int64 {
	if r.Ending == Cancelled && r.fault.readAt != never {
		return r.fault.readAt + r.upTo(200*time.Millisecond, forDeath, id, 0)
	}
	if id == r.culprit {
		return r.fault.killedAt
	}
	return never
}

func (r *run) wake(k *rank) {
	if !k.isReady {
		k.isReady = true
		r.ready = append(r.ready, k.id)
	}
}

// launch has the host queue its next kernel, and reports whether it could.
func (r *run) launch(k *rank) bool {
	position := k.launched
	step, index := position/len(k.program), position%len(k.program)
	if step == r.Steps || k.id == r.culprit && position == r.fault.hangsAt {
		return false
	}
	at := max(k.hostTime, k.kernels[position%lead].finished)
	if index == 0 && step > 0 && (!r.RunsAhead || r.logs(step-1)) {
		at = max(at, k.kernels[(position-1)%lead].finished)
	}
	if at == never {
		return false
	}
	at += int64(20*time.Microsecond) + r.upTo(60*time.Microsecond, forLaunch, k.id, position)
	if index == 0 {
		at += r.pauseBefore(k.id, step)
		if k.id == r.culprit && step >= r.fault.fromStep {
			at += r.fault.pause
		}
	}
	if at >= k.diesAt {
		return false
	}

	in := &k.program[index]
	if index == len(k.program)-1 && !r.logs(step) {
		in = &nothing
	}
	if k.id == r.culprit && r.fault.replaced[position] != nil {
		in = r.fault.replaced[position]
	}
	k.retired[position%lead] = k.kernels[position%lead].finished
	k.kernels[position%lead] = kernel{instruction: in, queued: at, finished: never, operation: len(k.operations)}
	k.hostTime = at
	k.launched++
	k.note(in, at)
	return true
}

// note adds a kernel's calls to the rank's operations.
func (k *rank) note(in *instruction, queued int64) {
	if k.operations == nil {
		return
	}
	for _, c := range in.calls {
		op := activity.Operation{
			Name: c.name, Type: c.elements, Bytes: c.bytes, Group: int32(c.axis), Peer: -1,
			Queued: queued, GPUStart: never, Finished: never,
		}
		counter := &k.collectives[c.axis]
		if c.direction != 0 {
			counter = &k.transfers[end(c.name == activity.Send, c.direction)]
			op.Peer = int32(k.stage + c.direction)
		}
		*counter++
		op.Sequence = *counter
		k.operations = append(k.operations, op)
	}
}

// start has a stream begin its next kernel, and reports whether it could.
func (r *run) start(k *rank, which int) bool {
	s := &k.streams[which]
	if s.open > 0 {
		return false
	}
	s.position = max(s.position, k.launched-lead)
	for s.position < k.launched && k.kernels[s.position%lead].stream != which {
		s.position++
	}
	if s.position == k.launched {
		return false
	}
	next := &k.kernels[s.position%lead]
	at := max(next.queued, s.freeAt)
	if needed := s.position - next.after; next.after > 0 && needed >= 0 {
		if needed >= k.launched-lead {
			at = max(at, k.kernels[needed%lead].finished)
		} else {
			at = max(at, k.retired[needed%lead])
		}
	}
	if at >= k.diesAt {
		return false
	}

	s.open = max(len(next.calls), 1)
	s.endsAt = at
	if k.operations != nil {
		for i := range next.calls {
			k.operations[next.operation+i].GPUStart = at
		}
	}
	switch {
	case len(next.calls) == 0:
		r.finish(k, which, at+r.workTime(k, s.position, next.work))
	case next.isCollective():
		r.join(k, which, at)
	default:
		for _, c := range next.calls {
			r.offer(k, c, at)
		}
	}
	return true
}

func (r *run) workTime(k *rank, position int, work int64) int64 {
	step := position / len(k.program)
	factor := r.workFactor(k.id, position)
	if r.Imbalance > 0 {
		factor *= r.around(r.Imbalance, forImbalance, r.Layout.place(k.id, data), step)
	}
	if k.id == r.culprit && step >= r.fault.fromStep {
		factor += r.fault.extraWork
	}
	return int64(factor * float64(work))
}

// finish ends one call of a stream's kernel, and with the last of them the kernel.
func (r *run) finish(k *rank, which int, at int64) {
	if at >= k.diesAt {
		return
	}
	s := &k.streams[which]
	s.endsAt = max(s.endsAt, at)
	s.open--
	if s.open > 0 {
		return
	}

	done := &k.kernels[s.position%lead]
	done.finished = s.endsAt
	if k.operations != nil {
		for i := range done.calls {
			k.operations[done.operation+i].Finished = s.endsAt
		}
	}
	s.freeAt = s.endsAt
	s.position++
	if k.id == r.culprit && s.position%len(k.program) == 0 {
		r.stepEnds = append(r.stepEnds, s.endsAt)
	}
	r.lastEvent = max(r.lastEvent, s.endsAt)
	r.wake(k)
}

// meanStep is the mean length of the steps from the given one on. It leaves out the first, and any that took over
// half as long again as the shortest, as for a checkpoint.
func (r *run) meanStep(from int) int64 {
	var lengths []int64
	for step := max(from, 1); step < len(r.stepEnds); step++ {
		lengths = append(lengths, r.stepEnds[step]-r.stepEnds[step-1])
	}
	if lengths == nil {
		return 0
	}
	limit := slices.Min(lengths) * 3 / 2
	var total, count int64
	for _, length := range lengths {
		if length <= limit {
			total += length
			count++
		}
	}
	return total / count
}
