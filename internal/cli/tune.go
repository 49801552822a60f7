package cli

import (
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/tune"
	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func tuneCommand() subcommand {
	return subcommand{
		name:     "tune",
		operands: "[COLLECTIVE,...|all]",
		summary:  "find algorithms, protocols and channel counts that beat NCCL's defaults",
		about: "It writes a table that any NCCL program can use, through the tuner plugin. " +
			"Start the ranks as the application will have them.",
		examples: []string{"mpirun -np 16 ncclrun tune all_reduce,all_gather -b 64K -e 1G -o cluster.conf"},
		common:   []string{"minbytes", "maxbytes"},
		define:   defineTune,
	}
}

func defineTune(in *invocation) prepareFunc {
	options := tune.Options{Budget: 2 * time.Minute}
	in.plan.Sweep = plan.Sweep{Min: 4 << 10, Max: 256 << 20, Factor: 4}

	in.sizeFlags("the smallest size", "the largest size")
	in.factorFlag()
	in.flags.Var((*seconds)(&options.Budget), "budget", "about how long to search, such as 30s or 10m")
	tableFile := in.mainOutputFlag("nccl-tuner.conf", "the `file` for the table", tune.WriteTable)
	in.flags.StringVar(&options.Plugin, "plugin", "",
		"the `path` of "+plugin.FileName+"; otherwise beside ncclrun or in ../lib")
	in.flags.IntVarP(&in.plan.Devices.PerThread, "ngpus", "g", 1, "GPUs for each process")
	in.shareFlag()
	in.commonFlags()

	return func(operands []string) (runFunc, error) {
		if options.Budget == 0 {
			return nil, errors.New("give a --budget above 0")
		}
		if err := in.completeFactorPlan(operands, tune.Collectives()); err != nil {
			return nil, err
		}

		options.TablePath = tableFile.path
		tune.Configure(&in.config, options, in.table)
		return func(j *job.Job) error { return tune.Run(j, in.plan, options, in.table) }, nil
	}
}
