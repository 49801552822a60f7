package cli

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/command/loop"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func loopCommand() subcommand {
	return subcommand{
		name:    "loop",
		summary: "time a solver's step as launches, as a graph, and as one persistent kernel",
		about: "A step updates a matrix on each rank, sums its rows, and all-reduces the sums into the next step. " +
			"Each way is verified. Start one process for each GPU.",
		examples: []string{
			"mpirun -np 2 ncclrun loop",
			"ncclrun loop --rows 1000 --columns 1000",
		},
		define: defineLoop,
	}
}

func defineLoop(in *invocation) prepareFunc {
	var options loop.Options
	in.flags.IntVar(&options.Rows, "rows", 2048, "rows on each rank, and so the length of the all-reduce")
	in.flags.IntVar(&options.Columns, "columns", 1, "columns on each rank")
	in.flags.IntVarP(&options.Steps, "steps", "n", 2000, "timed steps")
	in.shareFlag()
	in.commonFlags()

	return func(operands []string) (runFunc, error) {
		positive := min(options.Rows, options.Columns, options.Steps) >= 1
		if !positive || options.Rows > loop.MaxElements/options.Columns || options.Steps > plan.MaxOperations {
			return nil, fmt.Errorf(
				"give --rows, --columns and --steps of 1 or more, with at most %d elements and %d steps",
				loop.MaxElements, plan.MaxOperations)
		}
		if err := noOperands(operands); err != nil {
			return nil, err
		}
		return func(j *job.Job) error { return loop.Run(j, in.plan, options, in.table) }, nil
	}
}
