package simjob

import "github.com/ncclrun/ncclrun/internal/model/activity"

const (
	mainStream = iota
	sideStream
	streams
)

const (
	// layers is the depth of a model with no pipeline. A pipeline's stage is one layer.
	layers = 4
	// stageBuckets is how many parts a stage's gradients are reduced in.
	stageBuckets = 3
	// logEvery is the number of steps from one all-reduce of the world to the next.
	logEvery = 4
)

// instruction is one kernel of a step: computation if it has no calls, and else a collective or a batch.
type instruction struct {
	stream int
	// after is how far back the instruction of the other stream is that this one waits for, or 0 if there is none.
	after int
	work  int64
	calls []call
}

// call is a collective, a send or a receive.
type call struct {
	name, elements string
	bytes          int64
	axis           axis
	// direction is towards the peer's stage, 1 or -1. It is 0 for a collective.
	direction int
}

func (in *instruction) isCollective() bool { return len(in.calls) == 1 && in.calls[0].direction == 0 }

// builder writes the step of one stage.
type builder struct {
	Layout
	stage       int
	program     []instruction
	forwardTime int64
	// activations and weights are a layer's, in bytes.
	activations, weights int64
}

// buildStep gives a stage's step. Its last two instructions are all-reduces: of a smaller group, and of the world.
func (j *job) buildStep(stage int, load float64) []instruction {
	b := &builder{
		Layout:      j.Layout,
		stage:       stage,
		forwardTime: int64(load * float64(j.layerTime)),
		activations: j.layerTime &^ 0xfffff * 2,
		weights:     int64(load*float64(j.layerTime)) &^ 0xfffff * 8,
	}
	switch {
	case b.Pipeline > 1:
		b.pipelined()
	case b.Sharded && b.Data > 1:
		b.fullySharded()
	default:
		b.replicated()
	}

	b.compute(b.forwardTime/2, b.last(sideStream))
	if b.Pipeline > 1 && b.Sharded {
		b.collective(mainStream, activity.AllGather, data, b.weights)
	}
	for _, a := range []axis{tensor, pipeline, data, world} {
		b.collective(mainStream, activity.AllReduce, a, 4)
	}
	return b.program
}

func (b *builder) replicated() {
	for range layers {
		b.pass(b.forwardTime, -1)
	}
	for layer := range int64(layers) {
		b.pass(2*b.forwardTime, -1)
		b.collective(sideStream, activity.AllReduce, data, b.weights+layer<<20)
	}
}

// fullySharded gathers each layer's weights while the layer before it computes.
func (b *builder) fullySharded() {
	b.collective(sideStream, activity.AllGather, data, b.weights)
	gathered := b.last(sideStream)
	for pass := range 2 * layers {
		needed := gathered
		if pass < 2*layers-1 {
			b.collective(sideStream, activity.AllGather, data, b.weights)
			gathered = b.last(sideStream)
		}
		if pass < layers {
			b.pass(b.forwardTime, needed)
			continue
		}
		b.pass(2*b.forwardTime, needed)
		b.collective(sideStream, activity.ReduceScatter, data, b.weights)
	}
}

func (b *builder) pipelined() {
	receiveForward, sendForward := b.transfer(activity.Receive, -1), b.transfer(activity.Send, 1)
	receiveBackward, sendBackward := b.transfer(activity.Receive, 1), b.transfer(activity.Send, -1)
	warmUp := min(b.Pipeline-b.stage-1, b.Microbatches)
	if b.GPipe {
		warmUp = b.Microbatches
	}

	for range warmUp {
		b.batch(receiveForward)
		b.pass(b.forwardTime, -1)
		b.batch(sendForward)
	}
	if warmUp < b.Microbatches {
		b.batch(receiveForward)
	}
	for left := b.Microbatches - warmUp; left > 0; left-- {
		b.pass(b.forwardTime, -1)
		b.batch(sendForward, receiveBackward)
		b.pass(2*b.forwardTime, -1)
		if left > 1 {
			b.batch(sendBackward, receiveForward)
		} else {
			b.batch(sendBackward)
		}
	}
	for range warmUp {
		b.batch(receiveBackward)
		b.pass(2*b.forwardTime, -1)
		b.batch(sendBackward)
	}

	name := activity.AllReduce
	if b.Sharded {
		name = activity.ReduceScatter
	}
	for range stageBuckets {
		b.collective(sideStream, name, data, b.weights/2)
	}
}

// pass adds a layer's computation, which waits for the instruction at needed, and its tensor group's all-reduce.
func (b *builder) pass(work int64, needed int) {
	b.compute(work, needed)
	b.collective(mainStream, activity.AllReduce, tensor, b.activations)
}

func (b *builder) compute(work int64, needed int) { b.add(instruction{work: work}, needed) }

// collective adds nothing for a group of one. On the side stream it waits for all that the main one has been given.
func (b *builder) collective(stream int, name string, a axis, bytes int64) {
	if size, _ := b.shape(a); size == 1 {
		return
	}
	needed := -1
	if stream == sideStream {
		needed = b.last(mainStream)
	}
	b.add(instruction{stream: stream, calls: []call{{name: name, elements: "float32", bytes: bytes, axis: a}}}, needed)
}

func (b *builder) transfer(name string, direction int) call {
	return call{name: name, elements: "bfloat16", bytes: b.activations, axis: pipeline, direction: direction}
}

// batch leaves out the calls that point beyond the pipeline's ends.
func (b *builder) batch(calls ...call) {
	var kept []call
	for _, c := range calls {
		if peer := b.stage + c.direction; peer >= 0 && peer < b.Pipeline {
			kept = append(kept, c)
		}
	}
	if kept != nil {
		b.add(instruction{calls: kept}, -1)
	}
}

func (b *builder) add(in instruction, needed int) {
	switch {
	case needed >= 0:
		in.after = len(b.program) - needed
	case in.stream == sideStream: // It opens the step, and waits for the end of the one before.
		in.after = len(b.program) + 1
	}
	b.program = append(b.program, in)
}

// last gives the index of a stream's latest instruction, or -1.
func (b *builder) last(stream int) int {
	index := len(b.program) - 1
	for index >= 0 && b.program[index].stream != stream {
		index--
	}
	return index
}
