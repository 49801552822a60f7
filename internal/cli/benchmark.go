package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/command"
	"github.com/ncclrun/ncclrun/internal/command/benchmark"
	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/precision"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// The values of --format.
const (
	tableFormat  = "table"
	dropInFormat = "nccl-tests"
)

var commonBenchmarkFlags = []string{
	"minbytes", "maxbytes", "stepfactor", "datatype", "op", "iters", "ngpus", "json", "backend",
}

func benchmarkCommand() subcommand {
	return subcommand{
		operands: "[COLLECTIVE,...|all]",
		summary:  "run, verify and time collectives",
		about: "With no arguments it runs a verified sum all-reduce of 32 Mi floats. " +
			"Start one process for each GPU with mpirun or srun, or one process for several with -g.\n\n" +
			"The collectives are " + strings.Join(names(plan.Collectives()), ", ") + ". " +
			"All runs the first eleven, with one start-up.",
		examples: []string{
			"mpirun -np 8 ncclrun",
			"mpirun -np 8 ncclrun all_reduce -b 8 -e 8G -f 2",
			"srun --mpi=pmix ncclrun all -b 1M -e 1G -f 4 --json run.json",
			"ncclrun all_gather,reduce_scatter -g 8 -d bfloat16",
			"mpirun -np 2 ncclrun --backend host",
		},
		common: commonBenchmarkFlags,
		define: func(in *invocation) prepareFunc { return defineBenchmark(in, "", plan.AllReduce) },
	}
}

// aliasCommand is the benchmark under the name of an nccl-tests program, such as all_reduce_perf.
func aliasCommand(program string, collective plan.Collective) subcommand {
	return subcommand{
		program: program,
		summary: "run, verify and time " + collective.String() + ", as nccl-tests' program of this name does",
		about: "This is ncclrun with the options, output and exit codes of nccl-tests. " +
			"As there, words that are not options are ignored. See ncclrun --help for the other commands.",
		examples: []string{"mpirun -np 8 " + program + " -b 8 -e 8G -f 2"},
		common:   commonBenchmarkFlags,
		define:   func(in *invocation) prepareFunc { return defineBenchmark(in, program, collective) },
	}
}

// benchmarkInvocation is an invocation with the benchmark's own flags.
type benchmarkInvocation struct {
	*invocation
	options       benchmark.Options
	iterations    iterations
	gate          command.Gate
	format        string
	printer       *benchmark.Printer
	nccltestsJSON *output
}

// defineBenchmark takes the name of the nccl-tests program that was called, if one was, and that program's collective.
func defineBenchmark(in *invocation, program string, collective plan.Collective) prepareFunc {
	b := &benchmarkInvocation{
		invocation: in,
		options:    benchmark.Options{Program: program, Args: in.args},
		iterations: iterations{count: in.plan.Timing.Iters, precision: precision.Default},
		format:     tableFormat,
		printer:    benchmark.NewPrinter(in.stdout, in.table),
	}
	if program != "" || asksForDropIn(in.args) {
		b.useDropIn(collective)
	}
	b.defineFlags()
	return b.prepare
}

// asksForDropIn looks for --format nccl-tests before the flags are parsed, since it changes their defaults and syntax.
func asksForDropIn(args []string) bool {
	if slices.Contains(args, "--format="+dropInFormat) {
		return true
	}
	at := slices.Index(args, "--format")
	return at >= 0 && at+1 < len(args) && args[at+1] == dropInFormat
}

// useDropIn takes on the defaults and the output of nccl-tests.
func (b *benchmarkInvocation) useDropIn(collective plan.Collective) {
	b.dropIn = true
	b.format = dropInFormat
	b.plan.Sweep.Min = nccltests.DefaultBytes
	b.plan.Sweep.Max = nccltests.DefaultBytes
	b.plan.Collectives = []plan.Collective{collective}
	b.plan.SendRecvPerOp = true
	b.rewording = nccltests.NewRewording(b.args, os.Environ())
	b.printer.UseDropIn(&b.config, b.rewording)
}

func (b *benchmarkInvocation) defineFlags() {
	f := b.flags
	b.sizeFlags("the smallest size", "the largest size")
	f.VarP((*size)(&b.plan.Sweep.Step), "stepbytes", "i", "add this to the size at each step, unless -f is given")
	b.factorFlag()
	b.dataFlags()
	f.VarP((*root)(&b.plan.Root), "root", "r", "the root's `rank`, or all")
	b.iterations.define(f)
	b.timingFlags()
	b.deviceFlags()

	f.Var(oneOf(&b.format, tableFormat, dropInFormat), "format", "the `layout` of stdout: table, or nccl-tests")
	f.VarP((*onOff)(&b.options.CPUTime), "report_cputime", "C", "show the time that queueing took")
	f.VarP((*onOff)(&b.options.Timestamps), "report_timestamps", "S", "end each row with the time of day")
	f.VarP((*onOff)(&b.options.Memory), "memory", "M", "show the memory that each stage took")
	b.gateFlags(&b.gate, "the least peak bus bandwidth that passes",
		"how much slower than the baseline still passes (10%, or 5% with repeats)")

	b.prometheusFlag()
	b.outputFlag("csv", "", "write the rows to this `file`", records.CSV)
	b.nccltestsJSON = b.outputFlag("output_file", "J",
		"write nccl-tests' JSON to this `file`, or beside it if it exists", b.printer.WriteJSON)
	b.commonFlags()
	b.commFlags()
}

func (b *benchmarkInvocation) prepare(operands []string) (runFunc, error) {
	if b.flags.Changed("tolerance") && b.gate.BaselinePath == "" {
		return nil, errors.New("--tolerance applies to a baseline: add --baseline FILE")
	}
	if err := b.readBaseline(&b.gate); err != nil {
		return nil, err
	}
	if b.dropIn && b.gate.BlankBaseline && b.config.Start.Launch().Rank == 0 {
		// The drop-in prints no warnings, and this one is about a flag of our own.
		fmt.Fprintln(b.stderr, "ncclrun: warning: "+comparison.BlankBaselineWarning)
	}
	if err := b.checkFormat(); err != nil {
		return nil, err
	}
	if err := b.completePlan(operands); err != nil {
		return nil, err
	}

	b.options.Gate = b.gate.Gate
	b.options.Warnings = slices.Concat(b.warnings, b.options.Variables.Warnings)
	b.options.JSONPath = b.nccltestsJSON.path
	benchmark.Configure(&b.config, b.plan, b.options, b.printer)
	if b.nccltestsJSON.hung == nil {
		b.nccltestsJSON.path = b.printer.ChooseJSONPath(b.options.JSONPath)
	}
	return func(j *job.Job) error { return benchmark.Run(j, b.plan, b.options, b.printer) }, nil
}

// checkFormat refuses a --format that differs from the one for which the defaults were chosen, before parsing.
func (b *benchmarkInvocation) checkFormat() error {
	switch {
	case b.options.Program != "" && b.format != dropInFormat:
		return errors.New("under this name the format is that of nccl-tests: run it as ncclrun for another")
	case b.dropIn != (b.format == dropInFormat):
		return errors.New("--format names both table and nccl-tests: give it once")
	}
	return nil
}

// completePlan adds the operands and the NCCL_TESTS_* variables to the plan, and validates it.
func (b *benchmarkInvocation) completePlan(operands []string) error {
	if b.options.Program != "" {
		operands = nil // The programs of nccl-tests ignore stray words.
	}
	if err := b.readCollectives(operands, plan.Collectives(), plan.Standard()); err != nil {
		return err
	}

	usesTheirLayout := b.dropIn || b.nccltestsJSON.path != ""
	fitsTheirLayout := len(b.plan.Collectives) == 1 && !b.plan.Collectives[0].OneSided()
	if usesTheirLayout && !fitsTheirLayout {
		return errors.New("the layouts of nccl-tests hold one of its eleven collectives: " +
			"name one, or use --json and the table")
	}
	if !b.dropIn {
		b.fitDefaultSizes()
	}

	if err := b.iterations.apply(b.flags, &b.plan.Timing); err != nil {
		return err
	}

	variables, err := nccltests.ReadVariables(&b.plan, os.LookupEnv)
	if err != nil {
		return inputError{err}
	}
	b.options.Variables = variables
	return b.plan.Validate()
}
