package cli

import (
	"errors"
	"strings"

	"github.com/ncclrun/ncclrun/internal/command/commops"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func commOpsCommand() subcommand {
	return subcommand{
		name:    "comm_ops",
		summary: "time a communicator's init, first connection, split, shrink, destroy and abort",
		about: "It sweeps the number of ranks in the communicator, and shows the slowest rank of each operation. " +
			"Every communicator is verified. Start one process for each GPU.",
		examples: []string{
			"mpirun -np 16 ncclrun comm_ops",
			"srun --mpi=pmix ncclrun comm_ops --operations init,connect --sizes 64,512 --comm-ids 8",
		},
		common: []string{"json"},
		define: defineCommOps,
	}
}

func defineCommOps(in *invocation) prepareFunc {
	all := commops.Operations()
	options := commops.Options{Operations: all, All: true}
	in.plan.Sweep = plan.Sweep{Min: commops.ProbeBytes, Max: commops.ProbeBytes, Factor: 2}
	in.plan.Timing.Iters = 1
	in.plan.Timing.Warmup = 0

	operations := &list[commops.Operation]{chosen: &options.Operations, known: all, all: all, isAll: &options.All}
	in.flags.Var(operations, "operations", "the `names` of what to time, or all: "+strings.Join(names(all), ", "))
	in.flags.Lookup("operations").DefValue = "all"
	in.flags.IntSliceVar(&options.Sizes, "sizes", nil,
		"the `numbers` of ranks in a communicator, such as 8,64; otherwise 2, 4, 8 and so on, and the job's size")
	in.flags.IntVarP(&options.Repeats, "repeats", "n", 3, "timings of each operation at each size")
	in.shareFlag()
	in.commFlags()
	in.commonFlags()

	return func(operands []string) (runFunc, error) {
		if in.plan.Comm.BySplit {
			return nil, errors.New("--comm-split would time a split as an init: give --operations split")
		}
		if err := noOperands(operands); err != nil {
			return nil, err
		}
		if err := options.Validate(); err != nil {
			return nil, err
		}
		return func(j *job.Job) error { return commops.Run(j, in.plan, options, in.table) }, nil
	}
}
