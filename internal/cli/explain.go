package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/explain"
	"github.com/ncclrun/ncclrun/internal/job"
)

func explainCommand() subcommand {
	return subcommand{
		name:     "explain",
		operands: "[PATH...]",
		summary:  "name the rank that hung or slowed a training job, anyone's",
		about: "Each path is a file or a folder of PyTorch's flight-recorder dumps, the job's log, or the files of " +
			"ncclrun's recorder, whose folder is the default. A fault exits 7. It needs no GPU, MPI or Python.",
		examples: []string{
			"ncclrun explain ~/.cache/torch slurm-4711.out",
			"srun --overlap --jobid 4711 --nodes=16 --ntasks-per-node=1 ncclrun explain --watch",
		},
		common: []string{"json"},
		alone:  true,
		define: defineExplain,
	}
}

func defineExplain(in *invocation) prepareFunc {
	options := explain.Options{Stall: 10 * time.Second, Interval: time.Second}
	in.config.Conclude = in.table.Explanation
	in.config.Retract = nil
	in.config.OutlivesLosses = true
	in.config.LogsNoProgress = true
	in.config.Timeout = 20 * time.Second
	in.usesNoGPU = true

	f := in.flags
	f.StringVar(&options.Job, "job", "", "the `id` of the recorded job, or its start; otherwise the latest")
	f.Var((*seconds)(&options.Stall), "stall", "a job that stands still for fewer `seconds` is not hung")
	watch := f.Bool("watch", false, "follow a running job by its recordings until it ends; start one on each host")
	in.joinsOnlyIf = watch
	f.Var((*seconds)(&options.Interval), "interval", "with --watch: `seconds` between looks")
	f.BoolVar(&options.StopOnFault, "stop-on-fault", false, "with --watch: end at the first error")
	f.VarP((*seconds)(&in.config.Timeout), "timeout", "T",
		"with --watch: `seconds` allowed for starting; a host that is silent for half of them is lost; 0 is never")
	in.joinFlags()
	metrics := in.prometheusFlag()
	in.hostFileFlags()
	in.commonFlags()

	return func(paths []string) (runFunc, error) {
		if len(paths) == 0 {
			paths = []string{explain.RecorderFolder()}
			if _, err := os.Stat(paths[0]); err != nil && !*watch {
				return nil, fmt.Errorf("give the job's dumps or log, since it has no recordings: %w", err)
			}
		}
		if err := in.protectInputs(paths...); err != nil {
			return nil, err
		}
		options.Paths = paths
		options.MetricsPath = metrics.path

		timeout := in.config.Timeout
		switch {
		case options.Stall == 0 || options.Interval == 0:
			return nil, errors.New("--stall and --interval must be above 0")
		case *watch && timeout > 0 && 2*options.Interval > timeout:
			return nil, errors.New("--interval must be at most half of --timeout")
		case *watch:
			return func(j *job.Job) error { return explain.Watch(j, options, in.table) }, nil
		case options.StopOnFault || f.Changed("interval") || f.Changed("hosts"):
			return nil, errors.New("--stop-on-fault, --interval and --hosts need --watch")
		}
		in.config.Timeout = 0 // Reading large files shows no progress.
		return func(j *job.Job) error { return explain.Run(j, options) }, nil
	}
}
