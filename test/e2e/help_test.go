package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestEveryCommandHasHelpWhoseExamplesParse(t *testing.T) {
	hostOnly(t)
	listedCommand := regexp.MustCompile(`(?m)^  ([a-z_]+)  +[a-z]`)
	exampleLine := regexp.MustCompile(`(?m)^  (?:\S+ .*)?(ncclrun .*)$`)

	top := run(t, 2, "ncclrun --help").exits(0).saysOnce("Usage:")
	commands := listedCommand.FindAllStringSubmatch(top.stdout, -1)
	wantAtLeast(top, "commands listed", len(commands), 11)

	allHelp := top.stdout
	for _, match := range commands {
		name := match[1]
		allHelp += run(t, 0, "ncclrun help "+name).exits(0).says("Usage: ncclrun " + name).stdout
	}

	examples := exampleLine.FindAllStringSubmatch(allHelp, -1)
	wantAtLeast(top, "examples in all the help", len(examples), 15)
	for _, match := range examples {
		// Flags are read in order, so a bad one is refused before --help is seen.
		run(t, 0, match[1]+" --help").exits(0)
	}

	alias := run(t, 0, "gather_perf -h").exits(0).says(`^Usage: gather_perf \[flags\]`, "time gather,")
	wantNoText(alias, "the help of a name that has no commands", alias.stdout, "doctor")
}

func TestTheManualAndCompletions(t *testing.T) {
	hostOnly(t)
	testenv.NeedCommand(t, "groff", "zsh", "fish")
	for _, c := range []struct {
		args          string // what makes ncclrun print the text
		tool          string // what reads the text
		before, after string // more input for the tool
		want          string
	}{
		{
			args: "manual",
			tool: "groff -man -Tascii -P-cbou -ww",
			want: "--exclude-file",
		},
		{
			args:  "completion bash",
			tool:  "bash",
			after: `COMP_WORDS=(ncclrun soak --on); COMP_CWORD=2; _ncclrun && echo "${COMPREPLY[@]}"`,
			want:  "--on-fault\n",
		},
		{
			args:   "completion zsh",
			tool:   "zsh -s",
			before: "compadd() { echo $@ }; words=(ncclrun soak --on); PREFIX=--on\n",
			want:   "--on-fault",
		},
		{
			args:  "completion fish",
			tool:  "fish",
			after: `complete -C "ncclrun soak --on"`,
			want:  "--on-fault\n",
		},
	} {
		text := run(t, 0, "ncclrun "+c.args).exits(0).stdout
		argv := strings.Fields(c.tool)
		tool := exec.Command(argv[0], argv[1:]...)
		tool.Stdin = strings.NewReader(c.before + text + c.after)

		o := finish(t, tool, nil).exits(0)
		wantText(o, "the output of "+c.tool, o.stdout, c.want)
		wantEqual(o, "the warnings of "+c.tool, o.stderr, "")
	}
}
