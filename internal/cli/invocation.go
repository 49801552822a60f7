package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/format/table"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// invocation is one command line being read, with the flags that all commands share.
type invocation struct {
	args           []string
	stdout, stderr io.Writer
	flags          *pflag.FlagSet
	config         job.Config
	table          *table.Table
	plan           plan.Plan

	logLevel, logFormat string
	outputs             []*output
	// dropIn says that the options are read, and the results printed, as nccl-tests does.
	dropIn   bool
	warnings []string
	trace    tracing
}

type output struct {
	flag, path string
	write      func(io.Writer, *result.Report) error
}

func newInvocation(c command, args []string, stdout, stderr io.Writer) *invocation {
	in := &invocation{
		args: args, stdout: stdout, stderr: stderr, flags: pflag.NewFlagSet(c.title(), pflag.ContinueOnError), plan: plan.Default(),
		table: &table.Table{Out: stdout, Colour: wantsColour(stdout)}, logLevel: "info", logFormat: "console",
	}
	in.config = job.Config{Command: cmp.Or(c.name, "benchmark"), Version: version(), Alone: c.alone, Conclude: in.table.Conclude, Retract: in.table.Retract}
	in.flags.SortFlags = false
	in.flags.SetOutput(io.Discard)
	in.flags.Usage = func() {}
	return in
}

// wantsColour is false under a launcher, which may give its ranks a terminal whatever its own output is.
func wantsColour(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && bootstrap.Launched().Size == 0
}

// outputFlag adds a flag that names a file to write.
func (in *invocation) outputFlag(name, short, usage string, write func(io.Writer, *result.Report) error) *output {
	o := &output{flag: name, write: write}
	in.flags.StringVarP(&o.path, name, short, "", usage)
	in.outputs = append(in.outputs, o)
	return o
}

// mainOutputFlag adds -o, for a file that is written even if it is not given.
func (in *invocation) mainOutputFlag(path, usage string, write func(io.Writer, *result.Report) error) *output {
	o := in.outputFlag("output", "o", usage, write)
	o.path, in.flags.Lookup("output").DefValue = path, path
	return o
}

// commonFlags come last in every command's help.
func (in *invocation) commonFlags() {
	in.outputFlag("json", "", "write everything to this `file`, also if the run fails", records.JSON)
	if !in.config.Alone {
		in.config.Timeout = 120 * time.Second
		in.flags.VarP((*seconds)(&in.config.Timeout), "timeout", "T", "end the job, naming who holds it up, after this many `seconds` without progress; 0 is never")
		in.plan.Devices.Backend = cmp.Or(os.Getenv("NCCLRUN_BACKEND"), plan.NCCL)
		in.flags.StringVar(&in.plan.Devices.Backend, "backend", in.plan.Devices.Backend, "the back end's `name`: nccl on GPUs, or host for MPI on host memory (not in tune or loop); also NCCLRUN_BACKEND")
		in.flags.StringVar(&in.plan.Devices.Library, "nccl-lib", "", "the `path` of libnccl or its install; otherwise NCCL_HOME, then the loader's path")
	}
	in.trace.flags(in)
	in.flags.Var(&oneOf{&in.logLevel, []string{"debug", "info", "warn", "error"}}, "log-level", "the `level` of stderr's logs: debug, info, warn or error")
	in.flags.Var(&oneOf{&in.logFormat, []string{"console", "json"}}, "log-format", "their `format`: console or json")
}

// acceptEitherSeparator spares users knowing which flags are nccl-tests', with _, and which are ncclrun's, with -.
func (in *invocation) acceptEitherSeparator() {
	hyphenate, declared := strings.NewReplacer("_", "-").Replace, map[string]string{}
	in.flags.VisitAll(func(flag *pflag.Flag) { declared[hyphenate(flag.Name)] = flag.Name })
	in.flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(declared[hyphenate(name)], name))
	})
}

func (in *invocation) parse(args []string) (err error) {
	if slices.Contains(args, "-np") {
		return errors.New("-np is the launcher's: write mpirun -np N before the program's name")
	}
	in.acceptEitherSeparator()
	if in.dropIn {
		in.warnings, err = nccltests.Parse(in.flags, args)
	} else {
		err = in.flags.Parse(args)
	}
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		return fmt.Errorf("%w (see %s --help)", err, in.flags.Name())
	}
	if backend := in.plan.Devices.Backend; err == nil && backend != plan.NCCL && backend != plan.Host {
		return fmt.Errorf("there is no back end %q: give --backend or NCCLRUN_BACKEND nccl or host", backend)
	}
	return err
}

// localFlags may differ between ranks.
var localFlags = []string{"nccl-lib", "log-level", "log-format"}

// finish completes the job's configuration.
func (in *invocation) finish(refusal error) job.Config {
	config := in.config
	config.Log = in.logger()
	if !config.Alone {
		config.Backend = in.plan.Devices.Backend
	}
	if config.Arguments == nil {
		config.Arguments = map[string]string{}
	}
	config.Arguments["the operand"] = strings.Join(in.flags.Args(), " ")
	written := map[string]string{}
	for _, o := range in.outputs {
		if o.path == "" {
			continue
		}
		if strings.HasPrefix(o.path, "-") {
			refusal = cmp.Or(refusal, exit.Errorf(exit.Usage, "--%s needs a file, not %s: give /dev/stdout to print it, or ./%[2]s for a file of that name", o.flag, o.path))
			continue
		}
		full, _ := filepath.Abs(o.path)
		if other, taken := written[full]; taken {
			refusal = cmp.Or(refusal, exit.Errorf(exit.Usage, "--%s and --%s both name %s: give each its own file", other, o.flag, o.path))
			continue
		}
		written[full], config.Outputs = o.flag, append(config.Outputs, job.Output{Path: o.path, Write: o.write})
	}
	in.flags.VisitAll(func(flag *pflag.Flag) {
		isOutput := slices.ContainsFunc(in.outputs, func(o *output) bool { return o.flag == flag.Name })
		if !isOutput && !slices.Contains(localFlags, flag.Name) {
			config.Arguments["--"+flag.Name] = flag.Value.String()
		}
	})
	config.Refusal = refusal
	in.trace.attach(&config, in.stdout)
	return config
}

func (in *invocation) logger() zerolog.Logger {
	level, _ := zerolog.ParseLevel(in.logLevel) // the flag takes no other
	if in.dropIn && !in.flags.Changed("log-level") {
		level = zerolog.ErrorLevel
	}
	if in.logFormat == "json" {
		return zerolog.New(in.stderr).Level(level).With().Timestamp().Logger()
	}
	return zerolog.New(zerolog.ConsoleWriter{
		Out: in.stderr, NoColor: !wantsColour(in.stderr), PartsExclude: []string{zerolog.TimestampFieldName},
		FormatLevel: func(level any) string { return fmt.Sprintf("ncclrun: %s:", level) },
	}).Level(level)
}
