// Package cli turns a command line into a job. It holds the flags, the help and the choice of a subcommand.
// The work of each subcommand is in its package under internal/command.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/command/check/worker"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/nccltests"
	"github.com/ncclrun/ncclrun/internal/transport/perhost"
)

// subcommand is one of the things that ncclrun does.
type subcommand struct {
	// name is empty for the benchmark, which runs when no other subcommand is named.
	name string
	// program replaces "ncclrun" in the help, for a run under the name of an nccl-tests program.
	program string

	operands string
	summary  string
	about    string
	examples []string
	// common names the flags that come first in the help, although flagHeadings has a place for them.
	common []string

	// alone says that the subcommand runs in one process, without MPI.
	alone bool
	// define adds the subcommand's flags to an invocation.
	define func(*invocation) prepareFunc
}

// prepareFunc is called once the flags are parsed. It checks them and the operands, and gives the work to do.
type prepareFunc func(operands []string) (runFunc, error)

// runFunc is what a subcommand does once its job has started.
type runFunc func(*job.Job) error

// subcommands lists them all in the order of the help, with the benchmark first.
func subcommands() []subcommand {
	return append([]subcommand{benchmarkCommand()}, namedSubcommands()...)
}

func namedSubcommands() []subcommand {
	return []subcommand{
		checkCommand(),
		doctorCommand(),
		soakCommand(),
		statusCommand(),
		explainCommand(),
		tuneCommand(),
		loopCommand(),
		commOpsCommand(),
		compareCommand(),
		reportCommand(),
		textCommand("version", "", "print the version, and the MPI that it was built for", versionText),
		textCommand("manual", "", "print the manual page, in roff", manualText),
		textCommand("completion", "bash|zsh|fish", "print a shell's completions", completionText),
	}
}

func findSubcommand(name string) (subcommand, bool) {
	for _, c := range namedSubcommands() {
		if c.name == name {
			return c, true
		}
	}
	return subcommand{}, false
}

// Run carries out a command line, and gives the exit code.
func Run(args []string, stdout, stderr io.Writer) int {
	if perhost.IsCounter() {
		return sendCount(stderr)
	}
	if worker.IsChild() {
		worker.RunChild()
		return int(exit.OK)
	}
	c, rest := choose(args)
	in := newInvocation(c, args, stdout, stderr)
	prepare := c.define(in)

	err := in.parse(rest)
	if errors.Is(err, pflag.ErrHelp) {
		if bootstrap.Launched().Rank == 0 {
			writeHelp(stdout, c, in.flags)
		}
		return int(exit.OK)
	}

	plans, startErr := in.planStart(err == nil)
	if len(plans) > 1 {
		return in.runRanks(plans, perhost.CatchSignals())
	}
	in.config.Start = plans[0]
	err = cmp.Or(err, startErr)

	var run runFunc
	if err == nil {
		run, err = prepare(in.flags.Args())
	}
	// The job starts even after an error, so that one process reports it for all.
	return job.Run(in.jobConfig(asUsageError(err)), run)
}

// choose gives the subcommand that a command line asks for, and the arguments that are left for it to parse.
func choose(args []string) (subcommand, []string) {
	program, rest := args[0], args[1:]
	if collective, isAlias := nccltests.CollectiveOf(program); isAlias {
		return aliasCommand(filepath.Base(program), collective), rest
	}
	if len(rest) == 0 {
		return benchmarkCommand(), rest
	}

	switch rest[0] {
	case "help":
		rest = append(slices.Clone(rest[1:]), "--help")
	case "--version":
		rest = []string{"version"}
	}
	if c, found := findSubcommand(rest[0]); found {
		return c, rest[1:]
	}
	return benchmarkCommand(), rest
}

// inputError marks a fault in a file or variable that the command reads, which is not bad usage.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// asUsageError gives the exit code of bad usage to an error that has no code of its own and is not an inputError.
func asUsageError(err error) error {
	if _, inInput := errors.AsType[inputError](err); inInput || exit.CodeOf(err) != exit.Internal {
		return err
	}
	return exit.Errorf(exit.Usage, "%w", err)
}

func noOperands(operands []string) error {
	if len(operands) > 0 {
		return fmt.Errorf("unexpected %q: this command takes only flags", operands[0])
	}
	return nil
}

// textCommand makes a subcommand that has no flags, and only prints what compose gives.
func textCommand(name, operands, summary string, compose func(operands []string) (string, error)) subcommand {
	define := func(in *invocation) prepareFunc {
		return func(operands []string) (runFunc, error) {
			text, err := compose(operands)
			if err != nil {
				return nil, err
			}
			return func(j *job.Job) error {
				j.Print(func() { _, err = io.WriteString(in.stdout, text) })
				return err
			}, nil
		}
	}
	return subcommand{name: name, operands: operands, summary: summary, alone: true, define: define}
}
