// Package cli turns a command line into a job.
package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// work is what a command does once its job has started.
type work func(*job.Job) error

// command is one of the things that ncclrun does.
type command struct {
	name, operands, summary string
	program                 string // its own name, if that is not ncclrun
	about                   string
	examples                []string
	alone                   bool // it needs no MPI
	// define adds the command's flags, and gives what reads them once they are parsed.
	define func(*invocation) func(operands []string) (work, error)
}

// commands lists them all. The first has no name: it runs when no other is asked for.
func commands() []command {
	return []command{
		benchmarkCommand(), checkCommand(), doctorCommand(), soakCommand(), statusCommand(), tuneCommand(), loopCommand(), compareCommand(), reportCommand(),
		textCommand("version", "", "print the version, and the MPI that it was built for", writeVersion),
		textCommand("manual", "", "print the manual page, in roff", writeManual),
		textCommand("completion", "bash|zsh|fish", "print a shell's completions", writeCompletion),
	}
}

// Run carries out a command line, and gives the exit code.
func Run(args []string, stdout, stderr io.Writer) int {
	c, rest := choose(args)
	in := newInvocation(c, args, stdout, stderr)
	start := c.define(in)
	err := in.parse(rest)
	if errors.Is(err, pflag.ErrHelp) {
		if bootstrap.Launched().Rank == 0 {
			writeHelp(stdout, c, in.flags)
		}
		return int(exit.OK)
	}
	var do work
	if err == nil {
		do, err = start(in.flags.Args())
	}
	if _, inFile := errors.AsType[fileError](err); exit.CodeOf(err) == exit.Internal && !inFile {
		err = exit.Errorf(exit.Usage, "%w", err)
	}
	return job.Run(in.finish(err), do)
}

// fileError marks an input file's fault, which is not one of usage.
type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

func choose(args []string) (command, []string) {
	all, rest := commands(), args[1:]
	if collective, isAlias := nccltests.CollectiveOf(args[0]); isAlias {
		return aliasCommand(filepath.Base(args[0]), collective), rest
	}
	if len(rest) == 0 {
		return all[0], rest
	}
	switch rest[0] {
	case "help":
		rest = append(slices.Clone(rest[1:]), "--help")
	case "--version":
		rest = []string{"version"}
	}
	if at := slices.IndexFunc(all[1:], func(c command) bool { return c.name == rest[0] }); at >= 0 {
		return all[at+1], rest[1:]
	}
	return all[0], rest
}

func noOperands(operands []string) error {
	if len(operands) > 0 {
		return fmt.Errorf("unexpected %q: this command takes only flags", operands[0])
	}
	return nil
}

// release is set by the Makefile.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && !strings.HasPrefix(info.Main.Version, "(") && info.Main.Version != "" {
		return info.Main.Version
	}
	return "devel"
}
