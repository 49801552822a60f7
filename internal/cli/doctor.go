package cli

import (
	"github.com/ncclrun/ncclrun/internal/command/doctor"
	"github.com/ncclrun/ncclrun/internal/job"
)

func doctorCommand() subcommand {
	return subcommand{
		name:    "doctor",
		summary: "examine each host's drivers, GPUs, network and settings, and compare the hosts",
		about:   "It needs no working GPU, and changes nothing. An error exits 7; a warning does not.",
		examples: []string{
			"ncclrun doctor",
			"srun --mpi=pmix --ntasks-per-node=1 ncclrun doctor",
		},
		common: []string{"expect", "json"},
		define: defineDoctor,
	}
}

func defineDoctor(in *invocation) prepareFunc {
	var options doctor.Options
	doctor.Configure(&in.config)

	in.flags.BoolVar(&options.All, "all", false, "show every host in full, however many there are")
	in.expectFlag()
	in.hostFileFlags()
	in.commonFlags()

	return func(operands []string) (runFunc, error) {
		if err := noOperands(operands); err != nil {
			return nil, err
		}
		return func(j *job.Job) error { return doctor.Run(j, in.plan.Devices, options, in.stdout) }, nil
	}
}
