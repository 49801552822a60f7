// Package commops is the command that times what is done to a communicator: making it, its first collective, splitting,
// shrinking, destroying and aborting it.
package commops

import (
	"context"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// ProbeBytes is the size of the all-reduce that connects a communicator. It is small, so that moving the data adds
// nothing to the time.
const ProbeBytes = 4 << 10

// runner is one process's state. Every process calls its methods together, also those outside a communicator.
type runner struct {
	*measure.Session
	nccl    *nccl.Backend
	repeats int
	teams   map[span]exchange.Team
	// probes counts the all-reduces, so that each has data of its own.
	probes uint64
	// hadWrongData ends the sweep. No time is kept from then on.
	hadWrongData bool
	rows         []result.CommOpRow
}

// Run times the operations. Every process calls it, and holds one rank.
func Run(j *job.Job, p plan.Plan, options Options, printer measure.Printer) error {
	if p.Devices.Backend != plan.NCCL {
		return j.Agree(exit.Errorf(exit.Unsupported, "comm_ops times NCCL's communicators, so it needs --backend nccl"))
	}
	sizes, err := options.sizesFor(j.World.Size())
	if err := j.Agree(err); err != nil {
		return err
	}
	session, err := measure.OpenNCCL(j, p)
	if err != nil {
		return err
	}
	r := &runner{
		Session: session.Session,
		nccl:    session.Backend.(*nccl.Backend),
		repeats: options.Repeats,
		teams:   map[span]exchange.Team{{to: j.World.Size()}: j.World},
	}
	operations, err := r.runnable(options, sizes)
	if err != nil {
		return err
	}
	if err := session.Allocate(ProbeBytes); err != nil {
		return err
	}

	session.Begin(printer)
	lives := schedule(operations, sizes, options.Repeats, j.World.Size())
	for i, l := range lives {
		j.SetProgress(int64(i), int64(len(lives)))
		if err := r.live(l); err != nil {
			return err
		}
		if r.hadWrongData {
			j.Note("The sweep ended early, at the wrong data.")
			break
		}
	}
	return session.Close()
}

// runnable gives the operations that can run here. It refuses one that was named and cannot, and notes the others.
func (r *runner) runnable(options Options, sizes []int) ([]Operation, error) {
	probe := r.probe(slices.Max(sizes))
	if err := r.Job.Agree(r.Backend.CheckSupported(probe.Series, r.Plan.Comm)); err != nil {
		return nil, err
	}
	if !slices.Contains(options.Operations, Shrink) {
		return options.Operations, nil
	}

	refusal := r.nccl.CheckShrink()
	if slices.Max(sizes) == 1 {
		refusal = exit.Errorf(exit.Unsupported, "shrink needs a communicator of 2 ranks or more")
	}
	if !options.All {
		if err := r.Job.Agree(refusal); err != nil {
			return nil, err
		}
	}

	// The ranks need not all have the same NCCL.
	reason, err := exchange.FirstFailure(context.Background(), r.Job.World, refusal)
	switch {
	case err != nil:
		return nil, err
	case reason != nil:
		r.Job.Note(fmt.Sprintf("Left out an operation: %s.", *reason))
		return without(options.Operations, Shrink), nil
	case sizes[0] == 1:
		r.Job.Note("Left out shrink at 1 rank, since none would remain.")
	}
	return options.Operations, nil
}
