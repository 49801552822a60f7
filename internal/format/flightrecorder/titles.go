package flightrecorder

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// sizedBy says which of an entry's tensors give a size on which all ranks must agree.
type sizedBy uint8

const (
	neither sizedBy = iota
	inputs
	outputs
)

// kind is what one of PyTorch's names for an operation means.
type kind struct {
	name string
	size sizedBy
	// endsLaunch marks the entry that follows the operations of a coalesced launch, and holds the state of them all.
	endsLaunch bool
}

// coalesced is the name of a launch whose collectives are unrecorded, or of several kinds.
const coalesced = "coalesced"

var kinds = map[string]kind{
	"all_reduce":          {name: activity.AllReduce, size: inputs},
	"allreduce_coalesced": {name: activity.AllReduce, size: inputs},
	"broadcast":           {name: activity.Broadcast, size: outputs},
	"_broadcast_oop":      {name: activity.Broadcast, size: outputs},
	"reduce":              {name: activity.Reduce, size: inputs},
	"_reduce_oop":         {name: activity.Reduce, size: inputs},
	"send":                {name: activity.Send, size: inputs},
	"recv":                {name: activity.Receive, size: outputs},

	"all_gather":                       {name: activity.AllGather, size: outputs},
	"all_gather_single":                {name: activity.AllGather, size: outputs},
	"_all_gather_base":                 {name: activity.AllGather, size: outputs},
	"all_gather_into_tensor_coalesced": {name: activity.AllGather, size: outputs},
	"reduce_scatter":                   {name: activity.ReduceScatter, size: inputs},
	"reduce_scatter_single":            {name: activity.ReduceScatter, size: inputs},
	"_reduce_scatter_base":             {name: activity.ReduceScatter, size: inputs},
	"reduce_scatter_tensor_coalesced":  {name: activity.ReduceScatter, size: inputs},

	"barrier":            {name: activity.Barrier},
	"all_reduce_barrier": {name: activity.Barrier},

	// The tensors of these differ between the ranks. An entry does not say whether an all-to-all's parts are even.
	"gather":              {name: activity.Gather},
	"scatter":             {name: activity.Scatter},
	"all_gather_v":        {name: activity.AllGather},
	"reduce_scatter_v":    {name: activity.ReduceScatter},
	"all_to_all":          {name: activity.AllToAll},
	"all_to_all_single":   {name: activity.AllToAll},
	"all_to_all_v_single": {name: activity.AllToAll},

	// PyTorch makes an uneven all-gather of broadcasts, and an uneven reduce-scatter of reductions.
	"ALLGATHER_coalesced":      {name: activity.AllGather, endsLaunch: true},
	"REDUCE_SCATTER_coalesced": {name: activity.ReduceScatter, endsLaunch: true},
	"coalesced":                {name: coalesced, endsLaunch: true},
}

// title is the meaning of an entry's profiling_name.
type title struct {
	kind
	isGloo bool
	// place and peer are the two ends of a send or a receive, as places in the group, or -1.
	place, peer int
}

// parseTitle reads such as "nccl:all_reduce", "nccl:send 1->2" and "nccl:recv 3<-0".
func parseTitle(text string) title {
	backend, operation, hasBackend := strings.Cut(text, ":")
	if !hasBackend {
		operation = text
	}
	name, ends, _ := strings.Cut(operation, " ")
	t := title{kind: kinds[name], isGloo: backend == "gloo", place: -1, peer: -1}
	if t.name == "" {
		t.name = intern(cmp.Or(name, text))
	}

	arrow := "->"
	if t.name == activity.Receive {
		arrow = "<-"
	}
	if own, other, found := strings.Cut(ends, arrow); found && t.isTransfer() {
		t.place, t.peer = parsePlace(own), parsePlace(other)
	}
	return t
}

func parsePlace(text string) int {
	place, err := strconv.Atoi(text)
	if err != nil || place < 0 || place >= maxRanks {
		return -1
	}
	return place
}

func (k kind) isTransfer() bool { return k.name == activity.Send || k.name == activity.Receive }

// buffer gives the size and the type on which the ranks of an operation must agree.
func (k kind) buffer(e *entry) tensors {
	switch {
	case k.name == activity.Barrier:
		return tensors{count: 1}
	case k.size == inputs && e.inputs.count > 0:
		return e.inputs
	case k.size == outputs && e.outputs.count > 0:
		return e.outputs
	}
	// Away from the root, one side of a gather or a scatter is empty or has no type.
	return tensors{count: 1, bytes: unknownBytes, elementType: cmp.Or(e.inputs.elementType, e.outputs.elementType)}
}
