package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

const helpWidth = 110

const exitCodes = "0 passed; 1 internal, MPI, launcher or file error; 2 CUDA error; 3 NCCL error; " +
	"4 no progress within the timeout; 5 too few GPUs, or not supported here; 6 device API not usable; " +
	"7 it ran, and the verdict is bad; 130 or 143 interrupted; 255 bad usage."

// title is what a user types to run the subcommand.
func (c subcommand) title() string {
	return strings.TrimSpace(cmp.Or(c.program, "ncclrun") + " " + c.name)
}

func (c subcommand) usage() string {
	return strings.TrimSpace(c.title()+" "+c.operands) + " [flags]"
}

// description is the summary as a sentence, followed by the longer text.
func (c subcommand) description() string {
	return strings.TrimSpace(strings.ToUpper(c.summary[:1]) + c.summary[1:] + ". " + c.about)
}

// flagSet gives the subcommand's flags with their defaults, for the manual and the completions.
func (c subcommand) flagSet() *pflag.FlagSet {
	in := newInvocation(c, []string{"ncclrun"}, io.Discard, io.Discard)
	c.define(in)
	return in.flags
}

func writeHelp(out io.Writer, c subcommand, flags *pflag.FlagSet) {
	fmt.Fprintf(out, "Usage: %s\n\n%s\n", c.usage(), wrap(c.description()))
	if len(c.examples) > 0 {
		fmt.Fprintf(out, "\nExamples:\n  %s\n", strings.Join(c.examples, "\n  "))
	}
	if c.name == "" && c.program == "" {
		fmt.Fprintln(out, "\nOther commands, each with its own --help:")
		for _, other := range namedSubcommands() {
			fmt.Fprintf(out, "  %-11s %s\n", other.name, other.summary)
		}
	}
	for _, group := range c.groupFlags(flags) {
		fmt.Fprintf(out, "\n%s:\n%s", group.heading, group.flags.FlagUsagesWrapped(helpWidth))
	}
	if flags.HasFlags() {
		fmt.Fprintf(out, "\n%s\n", wrap("Exit codes: "+exitCodes))
	}
}

// wrap breaks the lines of text between words, so that they fit helpWidth.
func wrap(text string) string {
	var lines []string
	for paragraph := range strings.SplitSeq(text, "\n") {
		line := ""
		for word := range strings.FieldsSeq(paragraph) {
			if len(line)+len(word) >= helpWidth {
				lines = append(lines, line)
				line = ""
			}
			line = strings.TrimSpace(line + " " + word)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
