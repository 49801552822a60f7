package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

var manualVariables = []struct{ name, meaning string }{
	{name: "NCCLRUN_BACKEND", meaning: "the default of --backend"},
	{name: "NCCLRUN_DRILL", meaning: "stages a fault, as ACTION:RANK:PHASE[:NTH]; see docs/faults.md"},
	{name: "NCCL_HOME", meaning: "where to look for NCCL before the loader's path"},
	{name: "NCCL_TESTS_*", meaning: "as in nccl-tests; see docs/migrating.md"},
	{name: "NO_COLOR", meaning: "turns colour off"},
}

// roff escapes text for a manual page, and marks its paragraphs.
func roff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n\n", "\n.PP\n").Replace(text)
}

// manualText makes the manual page from the same descriptions and flags as the help.
func manualText(operands []string) (string, error) {
	out := new(strings.Builder)
	fmt.Fprintf(out, ".TH NCCLRUN 1 \"\" \"ncclrun %s\"\n", roff(version()))
	out.WriteString(".SH NAME\nncclrun \\- run, verify and time NCCL collectives across a cluster\n")

	out.WriteString(".SH SYNOPSIS\n.nf\n")
	for _, c := range subcommands() {
		fmt.Fprintln(out, roff(c.usage()))
	}
	out.WriteString(".fi\n")

	out.WriteString(".SH COMMANDS\n")
	for _, c := range subcommands() {
		fmt.Fprintf(out, ".SS %s\n%s\n", roff(c.usage()), roff(c.description()))
		if len(c.examples) > 0 {
			fmt.Fprintf(out, ".PP\n.nf\n%s\n.fi\n", roff(strings.Join(c.examples, "\n")))
		}
		for _, group := range c.groupFlags(c.flagSet()) {
			fmt.Fprintf(out, ".PP\n.I %s\n", roff(group.heading))
			group.flags.VisitAll(func(flag *pflag.Flag) { writeManualFlag(out, flag) })
		}
	}

	out.WriteString(".SH ENVIRONMENT\n")
	for _, variable := range manualVariables {
		fmt.Fprintf(out, ".TP\n.B %s\n%s\n", variable.name, roff(variable.meaning))
	}

	fmt.Fprintf(out, ".SH EXIT STATUS\n%s\n", exitCodes)
	return out.String(), noOperands(operands)
}

func writeManualFlag(out io.Writer, flag *pflag.Flag) {
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	value, usage := pflag.UnquoteUsage(flag)
	if !slices.Contains([]string{"", "0", "false"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	fmt.Fprintf(out, ".TP\n\\fB%s\\fR %s\n\\&%s\n", roff(name), roff(value), roff(usage))
}
