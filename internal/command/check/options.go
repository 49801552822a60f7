package check

import (
	"io"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Every trial uses the ring algorithm, because the tree can make two hosts look faster than their link is.
const (
	algorithmVariable = "NCCL_ALGO"
	algorithm         = "Ring"
)

// Options say what to try, and how strictly to judge it.
type Options struct {
	// AllPairs tries every pair of hosts, which also finds a single bad path.
	AllPairs bool
	// Gate has the floor for each rail, the tolerance, and the baseline. Only rank 0 needs the baseline.
	Gate comparison.Gate
}

// Configure prepares the job for a check. It refuses a baseline whose figures would not be comparable.
func Configure(config *job.Config, p plan.Plan, options Options) error {
	if earlier := options.earlierCheck(); earlier != nil {
		if earlier.Check.Bytes != p.Sweep.Max || earlier.Backend != p.Devices.Backend {
			return exit.Errorf(exit.Usage, "the baseline was checked with -e %d --backend %s: give the same",
				earlier.Check.Bytes, earlier.Backend)
		}
	}

	if p.Devices.Backend == plan.NCCL {
		config.Environment[algorithmVariable] = algorithm
	}
	config.Judge = options.applyGate
	return nil
}

// judgeOptions gives the options for the judge of the stages, as far as they are known before the devices are open.
func (o Options) judgeOptions() judge.Options {
	return judge.Options{Tolerance: o.Gate.Tolerance, MinBusBW: o.Gate.MinBusBW, AllPairs: o.AllPairs}
}

// WriteExcludeFile lists the hosts at fault, for sbatch --exclude. It leaves the file as it was if the check ended
// early with no host to blame, since an empty file would say that every host had been cleared.
func WriteExcludeFile(out io.Writer, report *result.Report) error {
	code := exit.Code(report.ExitCode)
	ranToEnd := code == exit.OK || code == exit.BadVerdict
	// An error before the doctor has run, such as bad usage or a missing file, is no host's fault. A hang is.
	hostsWereTried := report.Doctor != nil || code == exit.Timeout
	if ranToEnd || hostsWereTried && len(report.Culprits()) > 0 {
		return records.Exclude(out, report)
	}
	return job.ErrNothingToWrite
}
