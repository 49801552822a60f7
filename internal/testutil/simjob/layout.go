package simjob

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
)

// Layout says how a job divides its work. Ranks are numbered by tensor place first, then by replica, then by stage.
type Layout struct {
	// Data, Tensor and Pipeline are the degrees of parallelism, each 1 by default. Their product is at least 2.
	Data, Tensor, Pipeline int
	// GPipe runs all of a step's forward passes before its backward ones. The default schedule is 1F1B.
	GPipe bool
	// Sharded gathers weights and scatters gradients: for each layer as FSDP does, or in a pipeline once in a step.
	// The default is to all-reduce buckets of gradients, as DDP does.
	Sharded bool
	// Microbatches is that of a pipeline, 4 by default. RanksPerHost is 8 by default.
	Microbatches, RanksPerHost int
}

// DrawLayout gives a random layout of at least 2 ranks, and of at most, and over half of, the given number.
func DrawLayout(random *rand.Rand, ranks int) Layout {
	ranks = max(ranks, 2)
	l := Layout{Tensor: 1, Pipeline: 1, GPipe: random.IntN(3) == 0, Sharded: random.IntN(3) == 0}
	if random.IntN(2) == 0 {
		l.Tensor = 2 << random.IntN(min(3, bits.Len(uint(ranks))-1))
	}
	if room := ranks / l.Tensor; room >= 2 && random.IntN(2) == 0 {
		l.Pipeline = 2 + random.IntN(min(room, 8)-1)
	}
	l.Data = ranks / (l.Tensor * l.Pipeline)
	return l
}

func (l Layout) withDefaults() Layout {
	l.Data = max(l.Data, 1)
	l.Tensor = max(l.Tensor, 1)
	l.Pipeline = max(l.Pipeline, 1)
	l.Microbatches = cmp.Or(l.Microbatches, 4)
	l.RanksPerHost = cmp.Or(l.RanksPerHost, 8)
	return l
}

// Ranks is the size of the job.
func (l Layout) Ranks() int { return max(l.Data, 1) * max(l.Tensor, 1) * max(l.Pipeline, 1) }

// Allows reports whether a job of this layout can have the fault.
func (l Layout) Allows(fault Fault) bool {
	switch fault {
	case SkipSend, SkipReceive:
		return l.Pipeline > 1
	case SlowTransfer:
		return l.Ranks() > l.withDefaults().RanksPerHost
	}
	return l.Ranks() > 1
}

// axis is a kind of group. Each rank is in one group of each axis.
type axis uint8

const (
	world axis = iota
	tensor
	data
	pipeline
	axes
)

var axisNames = [axes]string{"world", "tensor", "data", "pipeline"}

// shape gives the size of an axis's groups, and the distance between their members.
func (l Layout) shape(a axis) (size, stride int) {
	switch a {
	case tensor:
		return l.Tensor, 1
	case data:
		return l.Data, l.Tensor
	case pipeline:
		return l.Pipeline, l.Tensor * l.Data
	}
	return l.Ranks(), 1
}

func (l Layout) place(rank int, a axis) int {
	size, stride := l.shape(a)
	return rank / stride % size
}

// first gives the lowest member of a rank's group.
func (l Layout) first(rank int, a axis) int {
	_, stride := l.shape(a)
	return rank - l.place(rank, a)*stride
}

func (l Layout) members(rank int, a axis) []int {
	size, stride := l.shape(a)
	first := l.first(rank, a)
	members := make([]int, size)
	for place := range members {
		members[place] = first + place*stride
	}
	return members
}

// neighbour gives the rank of the next stage for a direction of 1, and of the one before for -1.
func (l Layout) neighbour(rank, direction int) int { return rank + direction*l.Tensor*l.Data }

func (l Layout) host(rank int) int { return rank / l.RanksPerHost }

func (l Layout) hostName(rank int) string { return fmt.Sprintf("gpu%04d", l.host(rank)) }
