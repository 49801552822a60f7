package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

const helpWidth = 110

const exitCodes = "0 passed; 1 internal, MPI, launcher or file error; 2 CUDA error; 3 NCCL error; 4 no progress within the timeout; " +
	"5 too few GPUs, or not supported here; 6 device API not usable; 7 it ran, and the verdict is bad; 130 or 143 interrupted; 255 bad usage."

// textCommand is one that only prints.
func textCommand(name, operands, summary string, write func(out *strings.Builder, operands []string) error) command {
	return command{name: name, operands: operands, summary: summary, alone: true, define: func(in *invocation) func([]string) (work, error) {
		return func(given []string) (work, error) {
			var text strings.Builder
			err := write(&text, given)
			return func(*job.Job) error {
				_, err := io.WriteString(in.stdout, text.String())
				return err
			}, err
		}
	}}
}

func writeVersion(out *strings.Builder, operands []string) error {
	library := bootstrap.Library()
	if library == "" {
		library = "built without MPI: it runs as one process only (rebuild with -tags mpi)"
	}
	fmt.Fprintf(out, "ncclrun %s, %s, %s\n", version(), runtime.Version(), library)
	return noOperands(operands)
}

// title is what a user types to run the command.
func (c command) title() string {
	return strings.TrimSpace(cmp.Or(c.program, "ncclrun") + " " + c.name)
}

func (c command) usage() string {
	return strings.Join(strings.Fields(c.title()+" "+c.operands+" [flags]"), " ")
}

func (c command) description() string {
	return strings.TrimSpace(strings.ToUpper(c.summary[:1]) + c.summary[1:] + ". " + c.about)
}

func (c command) flagSet() *pflag.FlagSet {
	in := newInvocation(c, []string{"ncclrun"}, io.Discard, io.Discard)
	c.define(in)
	return in.flags
}

func writeHelp(out io.Writer, c command, flags *pflag.FlagSet) {
	fmt.Fprintf(out, "Usage: %s\n\n%s\n", c.usage(), wrap(c.description()))
	if len(c.examples) > 0 {
		fmt.Fprintf(out, "\nExamples:\n  %s\n", strings.Join(c.examples, "\n  "))
	}
	if c.name == "" && c.program == "" {
		fmt.Fprintln(out, "\nOther commands, each with its own --help:")
		for _, other := range commands()[1:] {
			fmt.Fprintf(out, "  %-11s %s\n", other.name, other.summary)
		}
	}
	if flags.HasFlags() {
		fmt.Fprintf(out, "\nFlags:\n%s\n%s\n", flags.FlagUsagesWrapped(helpWidth), wrap("Exit codes: "+exitCodes))
	}
}

func wrap(text string) string {
	var lines []string
	for paragraph := range strings.SplitSeq(text, "\n") {
		line := ""
		for word := range strings.FieldsSeq(paragraph) {
			if len(line)+len(word) >= helpWidth {
				lines, line = append(lines, line), ""
			}
			line = strings.TrimSpace(line + " " + word)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

var variables = [][2]string{
	{"NCCLRUN_BACKEND", "the default of --backend"},
	{"NCCLRUN_DRILL", "stages a fault, as ACTION:RANK:PHASE[:NTH]; see docs/faults.md"},
	{"NCCL_HOME", "where to look for NCCL before the loader's path"},
	{"NCCL_TESTS_*", "as in nccl-tests; see docs/migrating.md"},
	{"NO_COLOR", "turns colour off"},
}

var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n\n", "\n.PP\n").Replace

func writeManual(out *strings.Builder, operands []string) error {
	fmt.Fprintf(out, ".TH NCCLRUN 1 \"\" \"ncclrun %s\"\n.SH NAME\nncclrun \\- run, verify and time NCCL collectives across a cluster\n.SH SYNOPSIS\n.nf\n", roff(version()))
	for _, c := range commands() {
		fmt.Fprintln(out, roff(c.usage()))
	}
	out.WriteString(".fi\n.SH COMMANDS\n")
	for _, c := range commands() {
		fmt.Fprintf(out, ".SS %s\n%s\n", roff(c.usage()), roff(c.description()))
		if len(c.examples) > 0 {
			fmt.Fprintf(out, ".PP\n.nf\n%s\n.fi\n", roff(strings.Join(c.examples, "\n")))
		}
		c.flagSet().VisitAll(func(flag *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(flag)
			name := "--" + flag.Name
			if flag.Shorthand != "" {
				name = "-" + flag.Shorthand + ", " + name
			}
			if !slices.Contains([]string{"", "0", "false"}, flag.DefValue) {
				usage += " (default " + flag.DefValue + ")"
			}
			fmt.Fprintf(out, ".TP\n\\fB%s\\fR %s\n\\&%s\n", roff(name), roff(value), roff(usage))
		})
	}
	out.WriteString(".SH ENVIRONMENT\n")
	for _, variable := range variables {
		fmt.Fprintf(out, ".TP\n.B %s\n%s\n", variable[0], roff(variable[1]))
	}
	fmt.Fprintf(out, ".SH EXIT STATUS\n%s\n", exitCodes)
	return noOperands(operands)
}

// Each script offers a command's flags after a dash, the commands and collectives as the first word, and otherwise files.
var completions = map[string]struct{ head, each, tail string }{
	"bash": {
		"_ncclrun() {\n\tlocal word=${COMP_WORDS[COMP_CWORD]} flags\n\tcase ${COMP_WORDS[1]} in\n", "\t%s) flags='%s' ;;\n",
		"\tesac\n\tif [[ $word == -* ]]; then\n\t\tCOMPREPLY=($(compgen -W \"$flags\" -- \"$word\"))\n\telif ((COMP_CWORD == 1)); then\n" +
			"\t\tCOMPREPLY=($(compgen -W '%s' -- \"$word\"))\n\tfi\n}\ncomplete -o default -F _ncclrun ncclrun\n",
	},
	"zsh": {
		"#compdef ncclrun\nlocal flags\ncase $words[2] in\n", "%s) flags='%s' ;;\n",
		"esac\nif [[ $PREFIX == -* ]]; then\n\tcompadd -- ${=flags}\nelif ((CURRENT == 2)); then\n\tcompadd -- %s\nelse\n\t_files\nfi\n",
	},
	"fish": {
		"function __ncclrun_flags\n\tset -l words (commandline -opc) ''\n\tswitch $words[2]\n", "\tcase '%s'\n\t\tstring split -- ' ' '%s'\n",
		"\tend\nend\ncomplete -c ncclrun -n 'string match -q -- \"-*\" (commandline -ct)' -a '(__ncclrun_flags)'\ncomplete -c ncclrun -n __fish_use_subcommand -f -a '%s'\n",
	},
}

func writeCompletion(out *strings.Builder, operands []string) error {
	script, known := completions[strings.Join(operands, " ")]
	if !known {
		return errors.New("name a shell: ncclrun completion bash, zsh or fish")
	}
	out.WriteString(script.head)
	words, all := append(names(plan.Collectives()), "all"), commands()
	for _, c := range append(all[1:], all[0]) {
		flags, pattern := []string{"--help"}, "*"
		c.flagSet().VisitAll(func(flag *pflag.Flag) { flags = append(flags, "--"+flag.Name) })
		if c.name != "" {
			words, pattern = append(words, c.name), c.name
		}
		fmt.Fprintf(out, script.each, pattern, strings.Join(flags, " "))
	}
	fmt.Fprintf(out, script.tail, strings.Join(words, " "))
	return nil
}
