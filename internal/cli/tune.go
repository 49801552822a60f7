package cli

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/tune"
	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func tuneCommand() command {
	return command{
		name: "tune", operands: "[COLLECTIVE,...|all]", summary: "find algorithms, protocols and channel counts that beat NCCL's defaults",
		about:    "It writes a table that any NCCL program can use, through the tuner plugin. Start the ranks as the application will have them.",
		examples: []string{"mpirun -np 16 ncclrun tune all_reduce,all_gather -b 64K -e 1G -o cluster.conf"},
		define:   defineTune,
	}
}

func defineTune(in *invocation) func([]string) (work, error) {
	options := tune.Options{Budget: 2 * time.Minute}
	in.plan.Sweep = plan.Sweep{Min: 4 << 10, Max: 256 << 20, Factor: 4}
	in.sizeFlags("the smallest size", "the largest size")
	in.factorFlag()
	in.flags.Var((*seconds)(&options.Budget), "budget", "about how long to search, such as 30s or 10m")
	table := in.mainOutputFlag("nccl-tuner.conf", "the `file` for the table", func(out io.Writer, report *result.Report) error {
		if report.Tune == nil || report.Status != result.OK {
			return job.ErrNothingToWrite
		}
		_, err := io.WriteString(out, report.Tune.Table)
		return err
	})
	in.flags.StringVar(&options.Plugin, "plugin", "", "the `path` of "+plugin.FileName+"; otherwise beside ncclrun or in ../lib")
	in.flags.IntVarP(&in.plan.Devices.PerThread, "ngpus", "g", 1, "GPUs for each process")
	in.shareFlag()
	in.commonFlags()
	in.config.Conclude = func(report *result.Report) error {
		err := in.table.Conclude(report)
		if path, _ := filepath.Abs(table.path); report.Status == result.OK && report.Tune != nil {
			in.table.TuneAdvice(report.Tune, path)
		}
		return err
	}
	return func(operands []string) (work, error) {
		in.meetSizes()
		if options.Budget == 0 {
			return nil, errors.New("give a --budget above 0")
		}
		tunable := slices.DeleteFunc(plan.Standard(), func(c plan.Collective) bool { return !plugin.Tunable(c) })
		return func(j *job.Job) error { return tune.Run(j, in.plan, options, in.table) },
			cmp.Or(in.readCollectives(operands, tunable, tunable), in.needFactor(), in.plan.Validate())
	}
}
