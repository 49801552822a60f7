package benchmark

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// Options are what a benchmark needs besides its plan.
type Options struct {
	// Memory records the memory that each stage takes.
	Memory bool
	// CPUTime adds the time that queueing took to each row, and Timestamps the time of day.
	CPUTime, Timestamps bool
	// Gate is what the run must reach in order to pass.
	Gate comparison.Gate
	// Warnings are about the command line, and are logged once the job has started.
	Warnings []string

	// Program is the name of the nccl-tests program that ncclrun was called as, if any. Args is the whole command line.
	Program string
	Args    []string
	// Variables are the NCCL_TESTS_* variables.
	Variables nccltests.Variables
	// JSONPath is where the user asked for the JSON of nccl-tests.
	JSONPath string
}

// wantsProcessSamples reports whether each process's own samples are needed. Only the JSON of nccl-tests lists them.
func (o Options) wantsProcessSamples(p plan.Plan) bool { return p.Timing.PerIter && o.JSONPath != "" }

// Configure prepares the job and the printer for a benchmark.
func Configure(config *job.Config, p plan.Plan, options Options, printer *Printer) {
	printer.configure(p, options)
	config.Judge = func(report *result.Report) {
		printer.nccltests.Judge(report)
		options.Gate.Apply(report)
		// A run that checks nothing makes no claim, and nccl-tests' users expect its exit code.
		judgeMovement(report, p.Timing.Checks > 0 && !printer.dropIn)
	}
	config.Annotate = func(report *result.Report) {
		noteImpreciseRows(report)
		if p.Split != (plan.Split{}) {
			warnOfSlowGroups(report)
		}
	}

	// No flag shows these, yet ranks that differed in one would not make the same calls.
	trafficChecksum := crc32.ChecksumIEEE(fmt.Append(nil, p.Traffic))
	config.Arguments["the program"] = p.Collectives[0].String()
	config.Arguments["NCCL_TESTS_SPLIT"] = fmt.Sprintf("%c%d", cmp.Or(p.Split.Operator, '&'), p.Split.Operand)
	config.Arguments["the checksum of alltoallv's traffic"] = fmt.Sprint(trafficChecksum)
	config.Arguments["-J with -I"] = strconv.FormatBool(options.wantsProcessSamples(p))
}
