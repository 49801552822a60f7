package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ncclrun/ncclrun/internal/command/benchmark"
	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/format/prometheus"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// output is a flag that names a file for the job to write at its end. With an empty path nothing is written.
type output struct {
	flag  string
	path  string
	write writeFunc
	// onlyAtEnd and neverStale are as in job.Output.
	onlyAtEnd, neverStale bool
	// hung is the refusal of a path whose file system did not answer, and so must not be looked at again.
	hung error
}

type writeFunc func(io.Writer, *result.Report) error

// outputFlag adds a flag for a file that is written only if the flag is given.
func (in *invocation) outputFlag(name, shorthand, usage string, write writeFunc) *output {
	return in.addOutput(&output{flag: name, write: write}, shorthand, usage)
}

// mainOutputFlag adds -o, for a file that is written even if the flag is not given.
func (in *invocation) mainOutputFlag(defaultPath, usage string, write writeFunc) *output {
	return in.addOutput(&output{flag: "output", path: defaultPath, write: write}, "o", usage)
}

func (in *invocation) addOutput(o *output, shorthand, usage string) *output {
	in.flags.StringVarP(&o.path, o.flag, shorthand, o.path, usage)
	in.outputs = append(in.outputs, o)
	return o
}

func (in *invocation) prometheusFlag() *output {
	return in.outputFlag("prometheus", "", "write a `file` for node-exporter's textfile collector", prometheus.Write)
}

// progressFlags name the files that a long benchmark saves as it goes. Metrics are left out, since those of a run that
// has not ended would raise an alert.
var progressFlags = []string{"json", "csv", "output_file"}

// jobOutputs lists the files to write. It leaves out those whose paths it refuses, and gives the first refusal.
func (in *invocation) jobOutputs() (outputs []job.Output, refusal error) {
	var accepted []*output
	for _, o := range in.outputs {
		if o.path == "" {
			continue
		}
		if o.hung != nil {
			if in.config.Start.Launch().Rank == 0 { // Another host's file system need not cost the run.
				refusal = cmp.Or(refusal, o.hung)
			}
			continue
		}

		if o.flag == "output_file" { // As in nccl-tests, -J replaces no file, however early the run fails.
			o.path = benchmark.UnusedPath(o.path)
		}

		var err error
		other := slices.IndexFunc(accepted, func(earlier *output) bool { return outfile.Collide(earlier.path, o.path) })
		switch {
		case strings.HasPrefix(o.path, "-"):
			err = exit.Errorf(exit.Usage,
				"--%s needs a file, not %s: give /dev/stdout to print it, or ./%[2]s for a file of that name",
				o.flag, o.path)
		case other >= 0:
			err = exit.Errorf(exit.Usage, "--%s and --%s both name %s: give each its own file",
				accepted[other].flag, o.flag, o.path)
		default:
			accepted = append(accepted, o)
			outputs = append(outputs, job.Output{
				Path:          o.path,
				Kind:          outfile.KindOf(o.path),
				Write:         o.write,
				OnlyAtEnd:     o.onlyAtEnd,
				NeverStale:    o.neverStale,
				KeepsProgress: slices.Contains(progressFlags, o.flag),
			})
		}
		refusal = cmp.Or(refusal, err)
	}
	return outputs, refusal
}

// inputFlags can name a file that a command reads.
var inputFlags = []string{"baseline", "topology", "token-file", "hosts"}

// inputsOf gives the files that those flags name.
func inputsOf(flags *pflag.FlagSet) (paths []string) {
	for _, name := range inputFlags {
		path, _ := flags.GetString(name) // The command may have no such flag.
		if name == "hosts" {
			_, path, _ = strings.Cut(path, "@")
		}
		paths = append(paths, path)
	}
	return paths
}

// protectInputs drops the outputs that would replace a file that the command reads, and refuses the first.
func (in *invocation) protectInputs(inputs ...string) (refusal error) {
	for _, o := range in.outputs {
		for _, input := range inputs {
			if o.replaces(input) {
				o.path = ""
				err := fmt.Errorf("--%s would replace %s, which is an input: choose another name", o.flag, input)
				refusal = cmp.Or(refusal, err)
			}
		}
	}
	return refusal
}

// replaces reports whether the output's path leads to the same regular file as input.
func (o *output) replaces(input string) bool {
	if o.hung != nil {
		return false
	}
	read, readErr := os.Stat(input)
	written, writtenErr := os.Stat(o.path)
	return readErr == nil && writtenErr == nil && read.Mode().IsRegular() && os.SameFile(read, written)
}
