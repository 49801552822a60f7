package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ncclrun/ncclrun/internal/command"
	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/format/table"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/nccltests"
	"github.com/ncclrun/ncclrun/internal/transport/start"
)

// invocation is one command line that is being read. Its flags fill in a plan and the configuration of a job.
type invocation struct {
	args           []string
	stdout, stderr io.Writer
	flags          *pflag.FlagSet

	plan    plan.Plan
	config  job.Config
	table   *table.Table
	outputs []*output
	// hostFiles are the outputs that list hosts for a scheduler.
	hostFiles []*output

	joining    start.Options
	mpiLibrary string

	logLevel, logFormat string
	tracing             command.Tracing
	traceFile           *output // nil for a subcommand that has no flags

	// joinsOnlyIf is a flag without which the subcommand runs alone, or nil.
	joinsOnlyIf *bool
	// usesNoGPU says that a subcommand that joins others has no back end, and needs one process on each host.
	usesNoGPU bool

	// dropIn says that the flags are read, and the results printed, as nccl-tests does.
	dropIn bool
	// rewording is applied to the messages of a drop-in run.
	rewording nccltests.Rewording
	// warnings are about the arguments that a drop-in run accepted only because nccl-tests does.
	warnings []string
}

func newInvocation(c subcommand, args []string, stdout, stderr io.Writer) *invocation {
	flags := pflag.NewFlagSet(c.title(), pflag.ContinueOnError)
	flags.SortFlags = false
	// Errors and help are printed later, by one process only.
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}

	spool := outfile.NewSpool(stdout)
	results := &table.Table{Out: spool, Colour: wantsColour(stdout)}
	return &invocation{
		args:   args,
		stdout: spool,
		stderr: stderr,
		flags:  flags,
		plan:   plan.Default(),
		config: job.Config{
			Command:     cmp.Or(c.name, "benchmark"),
			Version:     version(),
			Alone:       c.alone,
			Arguments:   map[string]string{},
			Environment: map[string]string{},
			Conclude:    results.Conclude,
			Drain:       spool.Drain,
			Retract:     results.Retract,
		},
		table:     results,
		joining:   start.DefaultOptions(),
		logLevel:  "info",
		logFormat: "console",
	}
}

// commonFlags adds the flags that every subcommand has.
func (in *invocation) commonFlags() {
	in.outputFlag("json", "", "write everything to this `file`, also if the run fails", records.JSON)
	if !in.config.Alone {
		in.launchedFlags()
	}

	in.traceFile = in.outputFlag("trace", "",
		"record every CUDA, NCCL and MPI call in this `file`, for Perfetto", in.tracing.WriteFile)
	in.traceFile.onlyAtEnd = true // Writing it ends the recording.
	in.flags.BoolVar(&in.tracing.Summary, "trace-summary", false, "print the time spent in each such call")
	in.logFlags()
}

// launchedFlags adds the flags of every subcommand that runs under a launcher.
func (in *invocation) launchedFlags() {
	in.config.Timeout = 120 * time.Second
	in.flags.VarP((*seconds)(&in.config.Timeout), "timeout", "T",
		"end the job, naming who holds it up, after this many `seconds` without progress; 0 is never")

	devices := &in.plan.Devices
	in.flags.StringVar(&devices.Backend, "backend", cmp.Or(os.Getenv("NCCLRUN_BACKEND"), plan.NCCL),
		"the back end's `name`: nccl on GPUs, or host for host memory (not in tune, loop or comm_ops); "+
			"also NCCLRUN_BACKEND")
	in.flags.StringVar(&devices.Library, "nccl-lib", "",
		"the `path` of libnccl or its install; otherwise NCCL_HOME, then the loader's path")
	in.joinFlags()
}

// parse reads the flags. It gives pflag.ErrHelp if help was asked for.
func (in *invocation) parse(args []string) error {
	in.acceptEitherSeparator()
	if slices.Contains(args, "-np") {
		in.findHostFiles(args)
		return errors.New("-np is the launcher's: write mpirun -np N before the program's name")
	}

	var err error
	if in.dropIn {
		in.warnings, err = nccltests.Parse(in.flags, args)
	} else {
		err = in.flags.Parse(args)
	}
	in.findHungOutputs(lookAt)
	if in.joinsOnlyIf != nil {
		in.config.Alone = !*in.joinsOnlyIf
	}
	if err != nil {
		in.findHostFiles(args)
		return fmt.Errorf("%w (see %s --help)", err, in.flags.Name())
	}

	if err := in.protectInputs(inputsOf(in.flags)...); err != nil {
		return err
	}
	if backend := in.plan.Devices.Backend; backend != plan.NCCL && backend != plan.Host {
		return fmt.Errorf("there is no back end %q: give --backend or NCCLRUN_BACKEND nccl or host", backend)
	}
	return nil
}

// acceptEitherSeparator lets _ and - stand for each other in the name of a flag. Users then need not know which flags
// come from nccl-tests, which writes _, and which from ncclrun, which writes -.
func (in *invocation) acceptEitherSeparator() {
	hyphenate := strings.NewReplacer("_", "-").Replace
	declared := map[string]string{}
	in.flags.VisitAll(func(flag *pflag.Flag) { declared[hyphenate(flag.Name)] = flag.Name })
	in.flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(declared[hyphenate(name)], name))
	})
}

// jobConfig completes the job's configuration. refusal is the error, if any, that reading the command line gave.
func (in *invocation) jobConfig(refusal error) job.Config {
	config := in.config
	config.Log = in.logger()
	if !config.Alone && !in.usesNoGPU {
		config.Backend = in.plan.Devices.Backend
		maps.Copy(config.Environment, measure.Environment(in.plan))
	}

	in.noteUnlistedHosts(&config)
	outputs, outputErr := in.jobOutputs()
	config.Outputs = outputs
	config.Refusal = cmp.Or(refusal, outputErr)
	if exit.CodeOf(config.Refusal) == exit.Usage {
		config.Start.TCP.JoinTimeout = min(config.Start.TCP.JoinTimeout, joinTimeoutAfterRefusal)
	}

	traced := in.tracing.Summary || in.traceFile != nil && in.traceFile.path != ""
	if traced {
		in.tracing.Start(&config, in.stdout)
	}

	// The job checks that every rank was given these alike.
	config.Arguments["tracing"] = strconv.FormatBool(traced)
	config.Arguments["the operand"] = strings.Join(in.flags.Args(), " ")
	in.flags.VisitAll(func(flag *pflag.Flag) {
		if !in.mayDifferBetweenRanks(flag.Name) {
			config.Arguments["--"+flag.Name] = flag.Value.String()
		}
	})
	return config
}

func (in *invocation) mayDifferBetweenRanks(flag string) bool {
	isOutput := slices.ContainsFunc(in.outputs, func(o *output) bool { return o.flag == flag })
	return isOutput || slices.Contains(append(joinFlagNames(), "nccl-lib", "log-level", "log-format"), flag)
}
