package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

type refusal struct {
	line string
	code int
	says string
}

func refused(t *testing.T, ranks int, r refusal) {
	t.Helper()
	o := run(t, ranks, r.line).exits(r.code).saysOnce(r.says)
	if strings.Contains(o.stderr, "goroutine") || strings.Contains(o.stdout, "PASSED") {
		o.fail("it panicked or passed")
	}
}

func TestBadInputGetsOneMessage(t *testing.T) {
	hostOnly(t)
	each(t, []refusal{
		{"ncclrun -b 8X", 255, "write a size such as"},
		{"ncclrun -r 3", 255, "root from 0 to 2"},
		{"ncclrun -r 3 --trace-summary -T 0", 255, "root from 0 to 2"},
		{"ncclrun --baseline nothing.json --trace t.json -T 0", 1, "nothing.json"},
		{"ncclrun soak all_gather -e 8", 5, "raise -e"},
		{"ncclrun hypercube", 5, "power of two, not 3"},
		{"ncclrun --json /no/such/r.json", 1, "cannot write /no/such/r.json: no such file"},
		{"ncclrun -G 2", 5, "needs a GPU"},
		{"ncclrun --baseline nothing.json", 1, "nothing.json"},
		{"NCCL_TESTS_ALLTOALLV_MATRIX_FILE=nothing alltoallv_perf", 1, "Test failure.*nothing"},
		{"CUDA_VISIBLE_DEVICES=none ncclrun --backend nccl", 2, "no NVIDIA driver.*--backend host"},
	}, func(t *testing.T, r refusal) {
		if _, err := os.Stat("/dev/nvidiactl"); err == nil && r.code == 2 {
			r.code, r.says = 5, "GPU"
		}
		refused(t, 3, r)
	})
	each(t, []refusal{
		{"ncclrun -b 2M -e 1M", 255, `-b \(2 MiB\) is above -e`},
		{"ncclrun -n 0", 255, "-n is 0"},
		{"ncclrun -b 0", 255, "-b is 0"},
		{"ncclrun -b 1 -e 2 -i 0", 255, "never grow"},
		{"ncclrun -d flaot", 255, `"flaot" is not one of int8`},
		{"ncclrun -b 1 -e 8G -i 1", 255, "the sweep has 8589934592 sizes"},
		{"ncclrun -n 1000000000 -m 9", 255, "multiply to more than"},
		{"ncclrun all_reduse", 255, "unknown collective"},
		{"ncclrun -T 3 doctor", 255, "doctor is a command"},
		{"ncclrun --nonsense", 255, "unknown flag"},
		{"ncclrun --json .", 1, "is a directory"},
		{"ncclrun --json a --csv a", 255, "both name a"},
		{"NCCLRUN_BACKEND=gpu ncclrun", 255, "no back end"},
		{"NCCLRUN_DRILL=explode ncclrun", 255, "ACTION:RANK:PHASE"},
		{"NCCLRUN_DRILL=stop:1:check ncclrun", 255, "names rank 1: give one from 0 to 0"},
		{"ncclrun --json -", 255, "give /dev/stdout"},
		{"ncclrun --json --csv", 255, "needs a file, not --csv"},
		{"ncclrun --tolerance 5", 255, "add --baseline"},
		{"ncclrun -np 2", 255, "mpirun -np N"},
		{"ncclrun put_pingpong -m 2", 255, "leave out -m"},
		{"ncclrun signal_barrier", 5, "needs a GPU"},
		{"ncclrun all --format nccl-tests", 255, "one of its eleven"},
		{"ncclrun --format table --format nccl-tests", 255, "--format names both"},
		{"ncclrun --format nccl-tests --format table", 255, "--format names both"},
		{"ncclrun check --tolerance 0.15", 255, "write the % sign"},
		{"ncclrun soak --on-fault shrink -T 0", 255, "needs a deadline"},
		{"ncclrun tune", 5, "needs --backend nccl"},
		{"ncclrun tune alltoall", 255, "not one of all_reduce"},
		{"ncclrun loop --rows 0", 255, "1 or more"},
		{"ncclrun compare a", 255, "give two files"},
		{"ncclrun completion csh", 255, "name a shell"},
		{"all_reduce_perf --bogus", 255, "unknown flag.*see all_reduce_perf --help"},
		{"all_reduce_perf -D 1", 255, "add -R 2"},
	}, func(t *testing.T, r refusal) { refused(t, 0, r) })
}

func TestWhatWasNotDoneIsSaid(t *testing.T) {
	hostOnly(t)
	each(t, [][2]string{
		{"NCCLRUN_DRILL=fail:1:collective ncclrun soak --duration 0.1 -e 16K", "warning: the drill never struck"},
		{"NCCLRUN_DRILL=corrupt:1:teardown ncclrun -e 1K", "warning: the drill never struck"},
		{"NCCLRUN_DRILL=fail:0:mpi-finish,stop:0:mpi-finish:2 ncclrun -e 1K", "warning: the drill never struck"},
		{"ncclrun soak --duration 0.1 -e 8", "Left out: all_gather, which has no size"},
		{"ncclrun -b 8 -e 64K", "only -b is measured"},
	}, func(t *testing.T, c [2]string) { run(t, 2, c[0]).exits(0).saysOnce(c[1]) })
}

func TestFlagsTakeEitherSeparator(t *testing.T) {
	hostOnly(t)
	each(t, []string{"ncclrun", "all_reduce_perf"}, func(t *testing.T, name string) {
		o := run(t, 0, name+" -b 1K -e 1K --warmup-iters 3 --log_level error --json r.json").exits(0)
		if warmup := o.report().Settings.Warmup; warmup != 3 {
			o.fail("%d warm-up iterations", warmup)
		}
	})
}

func TestRanksGivenDifferentArguments(t *testing.T) {
	hostOnly(t)
	each(t, [][2]string{{"-n 3", `rank 1 on .*--iters is "3", but "20" on rank 0`}, {"-n x", `rank 1 on .*invalid argument "x"`}, {"doctor", "the command is"}}, func(t *testing.T, c [2]string) {
		cmd := command(t, 1, "ncclrun")
		cmd.Args = slices.Concat(cmd.Args, []string{":", "-np", "1", program(t, "ncclrun")}, strings.Fields(c[0]))
		finish(t, cmd, nil).exits(255).saysOnce(c[1])
	})
}

func TestASlipCostsNoFile(t *testing.T) {
	hostOnly(t)
	each(t, []string{
		"broadcast -r 5 --json mine", "--baseline mine --json mine", "check --exclude-file mine --baseline nothing",
		"check --exclude-file mine --json /no/such", "-e 1K --json /dev/stdout >>mine",
	}, func(t *testing.T, line string) {
		shell(t, `echo precious >mine; "$ncclrun" `+line+` || true; head -1 mine`, "ncclrun="+program(t, "ncclrun")).says("(?m)^precious$")
	})
}

func TestTooLittleMemory(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 0, "ncclrun -b 1G -e 1G")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -d 500000 && exec "$@"`, "sh"}, cmd.Args...)
	finish(t, cmd, nil).exits(1).saysOnce("no memory for.*lower -e")
}

func TestEveryCommandHasHelpWhoseExamplesParse(t *testing.T) {
	hostOnly(t)
	top := run(t, 2, "ncclrun --help").exits(0).saysOnce("Usage:")
	helps := []string{top.stdout}
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[a-z]`).FindAllStringSubmatch(top.stdout, -1) {
		helps = append(helps, run(t, 0, "ncclrun help "+match[1]).exits(0).says("Usage: ncclrun "+match[1]).stdout)
	}
	examples := regexp.MustCompile(`(?m)^  (?:\S+ .*)?(ncclrun .*)$`).FindAllStringSubmatch(strings.Join(helps, ""), -1)
	for _, example := range examples {
		run(t, 0, example[1]+" --help").exits(0) // flags are read in order, so a bad one comes first
	}
	if alias := run(t, 0, "gather_perf -h").exits(0).says(`^Usage: gather_perf \[flags\]`, "time gather,"); strings.Contains(alias.stdout, "doctor") {
		alias.fail("it offers commands that this name does not have")
	}
	if len(helps) < 12 || len(examples) < 15 {
		t.Errorf("%d commands and %d examples", len(helps), len(examples))
	}
}

func TestTheManualAndCompletions(t *testing.T) {
	hostOnly(t)
	testenv.NeedCommand(t, "groff", "zsh", "fish")
	for _, c := range []struct{ made, tool, then, want string }{
		{"manual", "groff -man -Tascii -P-cbou -ww", "", "--exclude-file"},
		{"completion bash", "bash", `COMP_WORDS=(ncclrun soak --on); COMP_CWORD=2; _ncclrun; echo "${COMPREPLY[@]}"`, "--on-fault\n"},
		{"completion zsh", "zsh -s", "", "--on-fault"},
		{"completion fish", "fish", `complete -C "ncclrun soak --on"`, "--on-fault\n"},
	} {
		script := run(t, 0, "ncclrun "+c.made).exits(0).stdout + c.then
		if c.tool == "zsh -s" {
			script = "compadd() { echo $@ }; words=(ncclrun soak --on); PREFIX=--on\n" + script
		}
		tool := exec.Command("sh", "-c", c.tool)
		tool.Stdin = strings.NewReader(script)
		if o := finish(t, tool, nil).exits(0); !strings.Contains(o.stdout, c.want) || o.stderr != "" {
			o.fail("%s: no %q, or a warning", c.made, c.want)
		}
	}
}
