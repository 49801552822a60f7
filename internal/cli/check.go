package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/ncclrun/ncclrun/internal/command/check"
	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func checkCommand() command {
	return command{
		name: "check", summary: "name the slow or failing GPU, host or link, in one launch",
		about:    "It runs the doctor, then tries each GPU, each host, the pairs inside each host, host pairs rail by rail, and everyone. Start one process for each GPU.",
		examples: []string{"srun --mpi=pmix ncclrun check --exclude-file bad-hosts", "mpirun -np 16 ncclrun check --min-busbw 40 --json check.json"},
		define:   defineCheck,
	}
}

func defineCheck(in *invocation) func([]string) (work, error) {
	var options judge.Options
	var g gate
	in.plan.Sweep, g.Tolerance = plan.Sweep{Min: 8, Max: 128 << 20, Factor: 2}, 0.15
	in.sizeFlags("the size for latency", "the size for bandwidth")
	in.flags.BoolVar(&options.AllPairs, "all-pairs", false, "try every pair of hosts, to find single bad paths")
	g.flags(in, "the least bus bandwidth that passes on each rail", "how far below the fleet's median, or the baseline's, still passes")
	in.outputFlag("exclude-file", "", "write the hosts at fault to this `file`, for sbatch --exclude", func(out io.Writer, report *result.Report) error {
		// A check that was cut short has cleared no one, and a slip or a missing file is no host's fault.
		code := exit.Code(report.ExitCode)
		if code != exit.OK && code != exit.BadVerdict && (len(report.Culprits()) == 0 || report.Doctor == nil && code != exit.Timeout) {
			return job.ErrNothingToWrite
		}
		return records.Exclude(out, report)
	})
	in.outputFlag("csv", "", "write every score to this `file`", records.CSV)
	in.shareFlag()
	in.commonFlags()
	return func(operands []string) (work, error) {
		in.meetSizes()
		if in.plan.Sweep.Max < 4 {
			return nil, errors.New("-e must hold a float: give at least 4")
		}
		if err := cmp.Or(noOperands(operands), in.plan.Validate(), g.load(in)); err != nil {
			return nil, err
		}
		options.Tolerance, options.MinBusBW, g.MinBusBW = g.Tolerance, g.MinBusBW, 0
		if g.Baseline != nil && g.Baseline.Runs[0].Check != nil {
			earlier := g.Baseline.Runs[0]
			if earlier.Check.Bytes != in.plan.Sweep.Max || earlier.Backend != in.plan.Devices.Backend {
				return nil, fmt.Errorf("the baseline was checked with -e %d --backend %s: give the same", earlier.Check.Bytes, earlier.Backend)
			}
			options.Baseline = earlier.Check.Stages
		}
		in.config.Judge = func(report *result.Report) { check.Judge(report, options, g.Gate) }
		return func(j *job.Job) error { return check.Run(j, in.plan, options, in.table) }, nil
	}
}
