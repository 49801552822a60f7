package contract

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

var (
	// flagLine matches the start of a flag's entry in --help: its short name, its long name and its value's name.
	flagLine    = regexp.MustCompile(`(?m)^ {2}(?:-(\w), | {4})?--([\w-]+)(?:\[=\S+)?( \S+)?(?: {2}|$)`)
	flagDefault = regexp.MustCompile(`\(default "?([^")]*)"?\)`)
)

// listFlags reads a command's help. A short name has a line of its own, so that adding one breaks nothing.
func listFlags(t *testing.T, title, line string) []string {
	t.Helper()
	help := run(t, 0, "NCCLRUN_BACKEND= "+line+" --help").exits(0).output
	matches := flagLine.FindAllStringSubmatch(help, -1)
	descriptions := flagLine.Split(help, -1)[1:]
	var lines []string
	for i, match := range matches {
		name := title + " --" + match[2]
		if match[1] != "" {
			lines = append(lines, name+": also -"+match[1])
		}
		text := name + ": takes a value"
		if match[3] == "" {
			text = name + ": takes no value"
		}
		description := strings.Join(strings.Fields(descriptions[i]), " ")
		if value := flagDefault.FindStringSubmatch(description); value != nil {
			text += ", default " + value[1]
		}
		lines = append(lines, text)
	}
	return lines
}

func TestFlagsOfCommands(t *testing.T) {
	t.Parallel()
	current := listFlags(t, "ncclrun", "ncclrun")
	for _, name := range []string{"check", "doctor", "soak", "status", "tune", "loop", "compare", "report"} {
		current = append(current, listFlags(t, "ncclrun "+name, "ncclrun "+name)...)
	}
	requireListing(t, "testdata/flags.txt", current)
}

func TestFlagsOfDropInPrograms(t *testing.T) {
	t.Parallel()
	for _, name := range dropInNames() {
		t.Run(name, func(t *testing.T) {
			requireListing(t, "testdata/flags-drop-in.txt", listFlags(t, "*_perf", name))
		})
	}
}

// Flags are read in order, so --help succeeds only if all those before it are accepted.
func TestSpellingsOfFlagsAndValues(t *testing.T) {
	t.Parallel()
	run(t, 0, "ncclrun -d no-such-type --help").exits(255)
	for _, line := range []string{
		"ncclrun -d int8,uint8,int32,uint32,int64,uint64,half,float,double,bfloat16,f8e4m3,f8e5m2 -d all",
		"ncclrun -o sum,prod,max,min,avg,mulsum -o all -r all",
		"ncclrun -b 8 -b 64K -b 1.5M -e 8G -e 1GiB -T 30 -T 1h30m --tolerance 15 --tolerance 0.5%",
		"ncclrun --warmup-iters 1 --warmup_iters=1 --share_gpu",
		"ncclrun --format table --backend nccl --backend host",
		"ncclrun --format nccl-tests",
		"ncclrun --log-level debug --log-level info --log-level warn --log-level error",
		"ncclrun --log-format console --log-format json",
		"ncclrun soak --on-fault abort --on-fault restart --on-fault shrink",
		"all_reduce_perf -b8 --maxb 1K -n 0x10",
	} {
		run(t, 0, line+" --help").exits(0)
	}
}

func TestCommandsThatOnlyPrint(t *testing.T) {
	t.Parallel()
	for arguments, pattern := range map[string]string{
		"version":         `^ncclrun \S+`,
		"--version":       `^ncclrun \S+`,
		"help check":      `--exclude-file`,
		"-h":              `--minbytes`,
		"manual":          `\.TH NCCLRUN 1`,
		"completion bash": `complete .*ncclrun`,
		"completion zsh":  `#compdef ncclrun`,
		"completion fish": `complete -c ncclrun`,
	} {
		run(t, 0, "ncclrun "+arguments).exits(0).prints(pattern)
	}
}

// These are all dry runs, so the hosts that they name are never reached.
func TestFlagsAndVariablesOfTheWrapper(t *testing.T) {
	t.Parallel()
	cases := []struct{ variables, arguments, pattern string }{
		{"", "", `mpirun .* -n 2 -host localhost:2 ` + regexp.QuoteMeta(program)},
		{"", "--hosts node1:3,node2:1", `-n 4 -host node1:3,node2:1 `},
		{"", "--hosts=node1,node2 --per-host=4", `-n 8 -host node1:4,node2:4 `},
		{"", "--hostfile " + checkout + "/test/contract/testdata/hostfile", `-host node1:2,node2:3 `},
		{"", "--np 3", `-n 3 `},
		{"", "-np 3", `-n 3 `},
		{"", "--env A=1", `-x A=1 `},
		{"", "--mpi-arg --tag-output", ` --tag-output `},
		{"", "--program " + besideProgram("gather_perf"), `/gather_perf\n`},
		{"", "-- --np 3", `-n 2 .* --np 3\n`},
		{"", "--count-gpus", `^0\n$`},
		{"", "--help", `--hostfile`},
		{"", "-h", `--hostfile`},
		{"MPIRUN=true", "", `^\S*/true `},
		{"SLURM_GPUS_ON_NODE=4", "", `-n 4 `},
		{"SLURM_NTASKS_PER_NODE=5", "", `-n 5 `},
		{"SLURM_JOB_NODELIST=node1", "--hosts node1", ` --oversubscribe `},
	}
	// An empty CUDA_VISIBLE_DEVICES hides any GPUs that the machine has.
	prefix := "CUDA_VISIBLE_DEVICES= NCCLRUN_BIN=" + program
	for _, c := range cases {
		line := fmt.Sprintf("%s %s mpirun.sh --dry-run %s", prefix, c.variables, c.arguments)
		run(t, 0, line).exits(0).prints(c.pattern)
	}
	for _, name := range []string{"NCCL_A", "NCCLRUN_A", "CUDA_A", "UCX_A", "FI_A", "OFI_NCCL_A", "LD_LIBRARY_PATH"} {
		run(t, 0, prefix+" "+name+"=/none mpirun.sh --dry-run").exits(0).prints(" -x " + name + " ")
	}
}
