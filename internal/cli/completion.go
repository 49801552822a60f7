package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// completionScript is a shell's script, in three parts. After a dash it offers the subcommand's flags. As the first
// word it offers the subcommands and collectives, and elsewhere files.
type completionScript struct {
	head string
	// branch is repeated for each subcommand. It is a format that takes a pattern for the name, and the flags.
	branch string
	// tail is a format that takes the first words.
	tail string
}

var completionScripts = map[string]completionScript{
	"bash": {
		head: `_ncclrun() {
	local word=${COMP_WORDS[COMP_CWORD]} flags
	case ${COMP_WORDS[1]} in
`,
		branch: "\t%s) flags='%s' ;;\n",
		tail: `	esac
	if [[ $word == -* ]]; then
		COMPREPLY=($(compgen -W "$flags" -- "$word"))
	elif ((COMP_CWORD == 1)); then
		COMPREPLY=($(compgen -W '%s' -- "$word"))
	fi
}
complete -o default -F _ncclrun ncclrun
`,
	},
	"zsh": {
		head: `#compdef ncclrun
local flags
case $words[2] in
`,
		branch: "%s) flags='%s' ;;\n",
		tail: `esac
if [[ $PREFIX == -* ]]; then
	compadd -- ${=flags}
elif ((CURRENT == 2)); then
	compadd -- %s
else
	_files
fi
`,
	},
	"fish": {
		head: `function __ncclrun_flags
	set -l words (commandline -opc) ''
	switch $words[2]
`,
		branch: "\tcase '%s'\n\t\tstring split -- ' ' '%s'\n",
		tail: `	end
end
complete -c ncclrun -n 'string match -q -- "-*" (commandline -ct)' -a '(__ncclrun_flags)'
complete -c ncclrun -n __fish_use_subcommand -f -a '%s'
`,
	},
}

func completionText(operands []string) (string, error) {
	script, known := completionScripts[strings.Join(operands, " ")]
	if !known {
		return "", errors.New("name a shell: ncclrun completion bash, zsh or fish")
	}

	out := new(strings.Builder)
	out.WriteString(script.head)
	firstWords := append(names(plan.Collectives()), "all")
	for _, c := range namedSubcommands() {
		firstWords = append(firstWords, c.name)
		fmt.Fprintf(out, script.branch, c.name, flagNames(c))
	}
	fmt.Fprintf(out, script.branch, "*", flagNames(benchmarkCommand()))
	fmt.Fprintf(out, script.tail, strings.Join(firstWords, " "))
	return out.String(), nil
}

// flagNames lists a subcommand's long flags, with spaces between them.
func flagNames(c subcommand) string {
	flags := []string{"--help"}
	c.flagSet().VisitAll(func(flag *pflag.Flag) { flags = append(flags, "--"+flag.Name) })
	return strings.Join(flags, " ")
}
