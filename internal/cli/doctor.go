package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/inspect/ras"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func doctorCommand() command {
	return command{
		name: "doctor", summary: "examine each host's drivers, GPUs, network and settings, and compare the hosts",
		about:    "It needs no working GPU, and changes nothing. An error exits 7; a warning does not.",
		examples: []string{"ncclrun doctor", "srun --mpi=pmix --ntasks-per-node=1 ncclrun doctor"},
		define: func(in *invocation) func([]string) (work, error) {
			all := in.flags.Bool("all", false, "show every host in full, however many there are")
			in.commonFlags()
			in.config.Conclude = nil
			return func(operands []string) (work, error) {
				return func(j *job.Job) error {
					exam, err := measure.Examine(j, in.plan.Devices)
					if err == nil && j.IsLeader() {
						j.Update(func(report *result.Report) { report.Notes = append(report.Notes, exam.Unchecked...) })
						err = exam.Print(in.stdout, *all)
					}
					return err
				}, noOperands(operands)
			}
		},
	}
}

func statusCommand() command {
	return command{
		name: "status", summary: "ask a running NCCL job, anyone's, whether it is stuck and on whom", alone: true,
		about:    "It asks NCCL's RAS service (NCCL 2.24 and later) twice, and calls the job stuck only if nothing moved in between. That exits 7.",
		examples: []string{"ncclrun status", "ncclrun status --address node07:28028 --watch"},
		define: func(in *invocation) func([]string) (work, error) {
			client, interval := ras.Client{Timeout: 5 * time.Second}, 3*time.Second
			address := in.flags.String("address", "", "`host[:port]` of any process of the job; otherwise NCCL_RAS_ADDR, then localhost:28028")
			watch := in.flags.Bool("watch", false, "keep looking until the job ends")
			in.flags.BoolVar(&client.Text, "text", false, "ask for RAS's text, which is shorter than its JSON but has counts only where they differ")
			in.flags.Var((*seconds)(&interval), "interval", "`seconds` between looks")
			in.flags.VarP((*seconds)(&client.Timeout), "timeout", "T", "`seconds` that RAS waits for ranks that do not answer")
			in.commonFlags()
			in.config.OwnSignals, in.config.Conclude = true, nil
			return func(operands []string) (_ work, err error) {
				if *address == "" {
					*address = ncclenv.Resolve(ncclenv.Local(), 0).Get("NCCL_RAS_ADDR")
				}
				if interval == 0 || client.Timeout == 0 {
					return nil, errors.New("--interval and --timeout must be above 0")
				}
				client.Address, err = ras.Address(*address)
				return func(j *job.Job) (err error) {
					ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
					defer stop()
					j.Update(func(report *result.Report) { err = ras.Status(ctx, &client, interval, *watch, in.stdout, report) })
					return err
				}, errors.Join(err, noOperands(operands))
			}
		},
	}
}
