package check

import (
	"io"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options say what to try, and how strictly to judge it.
type Options struct {
	// AllPairs tries every pair of hosts, which also finds a single bad path.
	AllPairs bool
	// Gate has the floor for each rail, the tolerance, and the baseline. Only rank 0 needs the baseline.
	Gate comparison.Gate
	// ReadBaseline reads the baseline in a process that coordinates in place of rank 0. It is nil if there is none.
	ReadBaseline func() (runfile.File, error)
	// WritesExcludeFile says that WriteExcludeFile is among the job's outputs.
	WritesExcludeFile bool
}

// Configure prepares the job for a check. It refuses a baseline whose figures would not be comparable.
func Configure(config *job.Config, p plan.Plan, options *Options) error {
	if err := options.checkBaseline(p); err != nil {
		return err
	}
	config.Judge = options.applyGate
	config.Annotate = func(report *result.Report) {
		if options.WritesExcludeFile && judgedHosts(report) {
			records.NoteUnlistedHosts(report)
		}
	}
	return nil
}

// WriteExcludeFile lists the hosts at fault, for sbatch --exclude. It leaves the file as it was if the check ended
// early with no host to blame, since an empty file would say that every host had been cleared.
func WriteExcludeFile(out io.Writer, report *result.Report) error {
	if !judgedHosts(report) {
		return job.ErrNothingToWrite
	}
	return records.Exclude(out, report)
}

// judgedHosts reports whether a check ran to its end, or else ended with a host to blame.
func judgedHosts(report *result.Report) bool {
	code := exit.Code(report.ExitCode)
	if code == exit.OK || code == exit.BadVerdict {
		return true
	}
	// An error before the doctor has run, such as bad usage or a missing file, is no host's fault. A hang is.
	mayBeAHostsFault := report.Doctor != nil || code == exit.Timeout
	return mayBeAHostsFault && len(report.Culprits()) > 0
}
