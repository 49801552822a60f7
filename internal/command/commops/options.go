package commops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// Operation is a step in the life of a communicator.
type Operation string

// The operations.
const (
	Init    Operation = "init"
	Connect Operation = "connect"
	Split   Operation = "split"
	Shrink  Operation = "shrink"
	Destroy Operation = "destroy"
	Abort   Operation = "abort"
)

// Operations lists them all, in the order in which they run and are shown.
func Operations() []Operation { return []Operation{Init, Connect, Split, Shrink, Destroy, Abort} }

func (o Operation) String() string { return string(o) }

// phaseOf has the phase of the job in which each operation runs.
var phaseOf = map[Operation]job.Phase{
	Init:    job.Connecting,
	Connect: job.Running,
	Split:   job.Connecting,
	Shrink:  job.Recovering,
	Destroy: job.TearingDown,
	Abort:   job.TearingDown,
}

// MaxRepeats is far more than a median needs, and takes hours on real GPUs.
const MaxRepeats = 1000

// Options say what is timed.
type Options struct {
	Operations []Operation
	// All says that the operations were not named, so one that cannot run is left out instead of refused.
	All bool
	// Sizes are the numbers of ranks in the communicators. If there are none, they double up to the job's.
	Sizes   []int
	Repeats int
}

// Validate returns the first thing that is wrong with the options in a job of any size.
func (o Options) Validate() error {
	if o.Repeats < 1 || o.Repeats > MaxRepeats {
		return fmt.Errorf("-n is %d: give a number from 1 to %d", o.Repeats, MaxRepeats)
	}
	if len(o.Sizes) > 0 && slices.Min(o.Sizes) < 1 {
		return errors.New("--sizes counts ranks: give numbers of 1 or more, such as 8,64")
	}
	return nil
}

// sizesFor gives the sizes of the communicators in a job of so many ranks, ascending and once each.
func (o Options) sizesFor(ranks int) ([]int, error) {
	sizes := slices.Compact(slices.Sorted(slices.Values(o.Sizes)))
	if len(sizes) == 0 {
		for size := 2; size < ranks; size *= 2 {
			sizes = append(sizes, size)
		}
		return append(sizes, ranks), nil
	}
	if largest := slices.Max(sizes); largest > ranks {
		return nil, exit.Errorf(exit.Usage, "--sizes has %d, and the job has only %s: start one process for each GPU",
			largest, human.Count(ranks, "rank"))
	}
	return sizes, nil
}
