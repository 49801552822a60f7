package cli

import (
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/status"
	"github.com/ncclrun/ncclrun/internal/job"
)

func statusCommand() subcommand {
	return subcommand{
		name:    "status",
		summary: "ask a running NCCL job, anyone's, whether it is stuck and on whom",
		about: "It asks NCCL's RAS service (NCCL 2.24 and later) twice, and calls the job stuck only if nothing " +
			"moved in between, and traffic that RAS does not count cannot be why. That exits 7. " +
			"It reads the recorder's files on this host, and shows NCCL's own diagnostics (2.31 and later).",
		examples: []string{
			"ncclrun status",
			"ncclrun status --address node07:28028 --watch",
		},
		alone:  true,
		define: defineStatus,
	}
}

func defineStatus(in *invocation) prepareFunc {
	options := status.Options{Interval: 3 * time.Second}
	client := &options.Client
	client.Timeout = 5 * time.Second
	status.Configure(&in.config)

	f := in.flags
	givenAddress := f.String("address", "",
		"`host[:port]` of any process of the job; otherwise NCCL_RAS_ADDR, then localhost:28028")
	f.BoolVar(&options.Watch, "watch", false, "keep looking until the job ends")
	f.BoolVar(&client.Text, "text", false,
		"ask for RAS's text, which is shorter than its JSON but has counts only where they differ")
	f.BoolVar(&options.NoDiagnostics, "no-diagnostics", false,
		"do not have the job run NCCL's diagnostics, which start programs such as lspci in its processes")
	f.Var((*seconds)(&options.Interval), "interval", "`seconds` between looks")
	f.VarP((*seconds)(&client.Timeout), "timeout", "T", "`seconds` that RAS waits for ranks that do not answer")
	in.commonFlags()

	return func(operands []string) (runFunc, error) {
		if options.Interval == 0 || client.Timeout == 0 {
			return nil, errors.New("--interval and --timeout must be above 0")
		}
		address, addressErr := status.Address(*givenAddress)
		if err := errors.Join(addressErr, noOperands(operands)); err != nil {
			return nil, err
		}

		client.Address = address
		return func(j *job.Job) error { return status.Run(j, options, in.stdout) }, nil
	}
}
