package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/soak"
	"github.com/ncclrun/ncclrun/internal/format/prometheus"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func soakCommand() command {
	return command{
		name: "soak", operands: "[COLLECTIVE,...|all]", summary: "run mixed collectives for a long time, and verify every one",
		about:    "It reports percentiles, stalls, drift, temperatures, throttling and error counts. Start one process for each GPU.",
		examples: []string{"mpirun -np 8 ncclrun soak --duration 1h", "srun --mpi=pmix ncclrun soak --duration 8h --on-fault shrink --json soak.json"},
		define:   defineSoak,
	}
}

func defineSoak(in *invocation) func([]string) (work, error) {
	options := soak.Options{Duration: 10 * time.Minute, OnFault: soak.Abort}
	in.plan.Sweep = plan.Sweep{Min: 16 << 10, Max: 64 << 20, Factor: 64}
	in.plan.Timing.Iters, in.plan.Timing.Warmup = 1, 0
	in.plan.Collectives = []plan.Collective{plan.AllReduce, plan.AllGather, plan.ReduceScatter, plan.Broadcast, plan.AllToAll, plan.SendRecv}
	in.flags.Var((*seconds)(&options.Duration), "duration", "how long to run, such as 90s or 1h")
	in.flags.Var(&oneOf{&options.OnFault, []string{soak.Abort, soak.Restart, soak.Shrink}}, "on-fault", "the `response`: abort, restart the communicator, or shrink to the ranks that are not stuck")
	in.flags.IntVar(&options.MaxRecoveries, "max-recoveries", 3, "end the soak at the fault after this many")
	in.sizeFlags("the smallest size", "the largest size")
	in.factorFlag()
	in.dataFlags()
	in.shareFlag()
	in.outputFlag("prometheus", "", prometheusUsage, prometheus.Write)
	in.commonFlags()
	return func(operands []string) (work, error) {
		in.meetSizes()
		switch {
		case options.Duration == 0 || options.MaxRecoveries < 0:
			return nil, errors.New("give a --duration above 0, and --max-recoveries of 0 or more")
		case options.OnFault != soak.Abort && in.config.Timeout == 0:
			return nil, errors.New("recovery needs a deadline: give a --timeout above 0")
		}
		return func(j *job.Job) error { return soak.Run(j, in.plan, options, in.table) },
			cmp.Or(in.readCollectives(operands, plan.Standard(), plan.Standard()), in.needFactor(), in.plan.Validate())
	}
}

func (in *invocation) needFactor() error {
	if in.plan.Sweep.Factor < 2 {
		return errors.New("-f must be 2 or more")
	}
	return nil
}
