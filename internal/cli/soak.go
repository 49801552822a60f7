package cli

import (
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/command"
	"github.com/ncclrun/ncclrun/internal/command/soak"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func soakCommand() subcommand {
	return subcommand{
		name:     "soak",
		operands: "[COLLECTIVE,...|all]",
		summary:  "run mixed collectives for a long time, and verify every one",
		about: "It reports percentiles, stalls, drift, temperatures, throttling and error counts, " +
			"and fails if the bandwidth falls or stalls take much of the time. Start one process for each GPU.",
		examples: []string{
			"mpirun -np 8 ncclrun soak --duration 1h",
			"srun --mpi=pmix ncclrun soak --duration 8h --on-fault shrink --json soak.json",
		},
		common: []string{"json"},
		define: defineSoak,
	}
}

func defineSoak(in *invocation) prepareFunc {
	options := soak.Options{Duration: 10 * time.Minute, OnFault: soak.Abort}
	var gate command.Gate
	in.plan.Sweep = plan.Sweep{Min: 16 << 10, Max: 64 << 20, Factor: 64}
	in.plan.Timing.Iters = 1
	in.plan.Timing.Warmup = 0
	in.plan.Collectives = []plan.Collective{
		plan.AllReduce, plan.AllGather, plan.ReduceScatter, plan.Broadcast, plan.AllToAll, plan.SendRecv,
	}

	in.flags.Var((*seconds)(&options.Duration), "duration", "how long to run, such as 90s or 1h")
	in.flags.Var(oneOf(&options.OnFault, soak.Abort, soak.Restart, soak.Shrink), "on-fault",
		"the `response`: abort, restart the communicator, or shrink to the ranks that are not stuck")
	in.flags.IntVar(&options.MaxRecoveries, "max-recoveries", 3, "end the soak at the fault after this many")
	in.flags.BoolVar(&options.Load, "load", false, "also keep each GPU under full load, with verified matrix products")
	in.sizeFlags("the smallest size", "the largest size")
	in.factorFlag()
	in.dataFlags()
	in.shareFlag()
	in.gateFlags(&gate, "the least bus bandwidth of the whole mix that passes, for half of the time",
		"how much slower than the baseline (10%), or than earlier in the soak (15%), still passes")
	in.prometheusFlag()
	in.hostFileFlags()
	in.commonFlags()

	return func(operands []string) (runFunc, error) {
		if options.Duration == 0 || options.MaxRecoveries < 0 {
			return nil, errors.New("give a --duration above 0, and --max-recoveries of 0 or more")
		}
		if options.OnFault != soak.Abort && in.config.Timeout == 0 {
			return nil, errors.New("recovery needs a deadline: give a --timeout above 0")
		}
		if options.Load && in.plan.Devices.Backend == plan.Host {
			return nil, errors.New("--load needs GPUs, which --backend host does not use")
		}
		if err := in.completeFactorPlan(operands, plan.Standard()); err != nil {
			return nil, err
		}
		if err := in.readBaseline(&gate); err != nil {
			return nil, err
		}

		options.Gate = gate.Gate
		if err := soak.Configure(&in.config, options); err != nil {
			return nil, err
		}
		return func(j *job.Job) error { return soak.Run(j, in.plan, options, in.table) }, nil
	}
}
