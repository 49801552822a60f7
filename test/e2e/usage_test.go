package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestBadInputGetsOneMessageFromThreeRanks(t *testing.T) {
	hostOnly(t)
	noGPU := refusal{
		line: "CUDA_VISIBLE_DEVICES=none ncclrun --backend nccl",
		code: exitCUDA,
		says: "no NVIDIA driver.*--backend host",
	}
	if hasDriver := fileExists("/dev/nvidiactl"); hasDriver {
		noGPU.code = exitUnsupported
		noGPU.says = "GPU"
	}

	each(t, []refusal{
		{line: "ncclrun -b 8X", code: exitUsage, says: "write a size such as"},
		{line: "ncclrun -r 3", code: exitUsage, says: "root from 0 to 2"},
		{line: "ncclrun -r 3 --trace-summary -T 0", code: exitUsage, says: "root from 0 to 2"},
		{line: "ncclrun --baseline nothing.json --trace t.json -T 0", code: exitError, says: "nothing.json"},
		{line: "ncclrun soak all_gather -e 8", code: exitUnsupported, says: "raise -e"},
		{line: "ncclrun hypercube", code: exitUnsupported, says: "power of two, not 3"},
		{line: "ncclrun --json /no/such/r.json", code: exitError, says: "cannot write /no/such/r.json: no such file"},
		{line: "ncclrun -G 2", code: exitUnsupported, says: "needs a GPU"},
		{line: "ncclrun --baseline nothing.json", code: exitError, says: "nothing.json"},
		{
			line: "NCCL_TESTS_ALLTOALLV_MATRIX_FILE=nothing alltoallv_perf",
			code: exitError,
			says: "Test failure.*nothing",
		},
		noGPU,
	}, func(t *testing.T, r refusal) { refused(t, 3, r) })
}

func TestBadInputGetsOneMessage(t *testing.T) {
	hostOnly(t)
	each(t, []refusal{
		{line: "ncclrun -b 2M -e 1M", code: exitUsage, says: `-b \(2 MiB\) is above -e`},
		{line: "ncclrun -n 0", code: exitUsage, says: "-n is 0"},
		{line: "ncclrun -b 0", code: exitUsage, says: "-b is 0"},
		{line: "ncclrun -b 1 -e 2 -i 0", code: exitUsage, says: "never grow"},
		{line: "ncclrun -d flaot", code: exitUsage, says: `"flaot" is not one of int8`},
		{line: "ncclrun -b 1 -e 8G -i 1", code: exitUsage, says: "the sweep has 8589934592 sizes"},
		{line: "ncclrun -n 1000000000 -m 9", code: exitUsage, says: "multiply to more than"},
		{line: "ncclrun all_reduse", code: exitUsage, says: "unknown collective"},
		{line: "ncclrun -T 3 doctor", code: exitUsage, says: "doctor is a command"},
		{line: "ncclrun --nonsense", code: exitUsage, says: "unknown flag"},
		{line: "ncclrun --json .", code: exitError, says: "is a directory"},
		{line: "ncclrun --json a --csv a", code: exitUsage, says: "both name a"},
		{line: "NCCLRUN_BACKEND=gpu ncclrun", code: exitUsage, says: "no back end"},
		{line: "NCCLRUN_DRILL=explode ncclrun", code: exitUsage, says: "ACTION:RANK:PHASE"},
		{line: "NCCLRUN_DRILL=stop:1:check ncclrun", code: exitUsage, says: "names rank 1: give one from 0 to 0"},
		{line: "ncclrun --json -", code: exitUsage, says: "give /dev/stdout"},
		{line: "ncclrun --json --csv", code: exitUsage, says: "needs a file, not --csv"},
		{line: "ncclrun --tolerance 5", code: exitUsage, says: "add --baseline"},
		{line: "ncclrun -np 2", code: exitUsage, says: "mpirun -np N"},
		{line: "ncclrun put_pingpong -m 2", code: exitUsage, says: "leave out -m"},
		{line: "ncclrun signal_barrier", code: exitUnsupported, says: "needs a GPU"},
		{line: "ncclrun all --format nccl-tests", code: exitUsage, says: "one of its eleven"},
		{line: "ncclrun --format table --format nccl-tests", code: exitUsage, says: "--format names both"},
		{line: "ncclrun --format nccl-tests --format table", code: exitUsage, says: "--format names both"},
		{line: "ncclrun check --tolerance 0.15", code: exitUsage, says: "write the % sign"},
		{line: "ncclrun soak --on-fault shrink -T 0", code: exitUsage, says: "needs a deadline"},
		{line: "ncclrun tune", code: exitUnsupported, says: "needs --backend nccl"},
		{line: "ncclrun tune alltoall", code: exitUsage, says: "not one of all_reduce"},
		{line: "ncclrun loop --rows 0", code: exitUsage, says: "1 or more"},
		{line: "ncclrun compare a", code: exitUsage, says: "give two files"},
		{line: "ncclrun completion csh", code: exitUsage, says: "name a shell"},
		{line: "all_reduce_perf --bogus", code: exitUsage, says: "unknown flag.*see all_reduce_perf --help"},
		{line: "all_reduce_perf -D 1", code: exitUsage, says: "add -R 2"},
	}, func(t *testing.T, r refusal) { refused(t, 0, r) })
}

func TestWhatWasNotDoneIsSaid(t *testing.T) {
	hostOnly(t)
	type omission struct{ line, says string }
	const neverFired = "warning: the drill never struck"
	each(t, []omission{
		{line: "NCCLRUN_DRILL=fail:1:collective ncclrun soak --duration 0.1 -e 16K", says: neverFired},
		{line: "NCCLRUN_DRILL=corrupt:1:teardown ncclrun -e 1K", says: neverFired},
		{line: "NCCLRUN_DRILL=fail:0:mpi-finish,stop:0:mpi-finish:2 ncclrun -e 1K", says: neverFired},
		{line: "ncclrun soak --duration 0.1 -e 8", says: "Left out: all_gather, which has no size"},
		{line: "ncclrun -b 8 -e 64K", says: "only -b is measured"},
	}, func(t *testing.T, c omission) {
		run(t, 2, c.line).exits(0).saysOnce(c.says)
	})
}

func TestFlagsTakeEitherSeparator(t *testing.T) {
	hostOnly(t)
	each(t, []string{"ncclrun", "all_reduce_perf"}, func(t *testing.T, name string) {
		o := run(t, 0, name+" -b 1K -e 1K --warmup-iters 3 --log_level error --json r.json").exits(0)
		wantEqual(o, "warm-up iterations", o.report().Settings.Warmup, 3)
	})
}

func TestRanksGivenDifferentArguments(t *testing.T) {
	hostOnly(t)
	type mismatch struct{ rankOneArgs, says string }
	each(t, []mismatch{
		{rankOneArgs: "-n 3", says: `rank 1 on .*--iters is "3", but "20" on rank 0`},
		{rankOneArgs: "-n x", says: `rank 1 on .*invalid argument "x"`},
		{rankOneArgs: "doctor", says: "the command is"},
	}, func(t *testing.T, c mismatch) {
		cmd := command(t, 1, "ncclrun")
		rankOne := []string{":", "-np", "1", program(t, "ncclrun")}
		cmd.Args = slices.Concat(cmd.Args, rankOne, strings.Fields(c.rankOneArgs))
		finish(t, cmd, nil).exits(exitUsage).saysOnce(c.says)
	})
}

func TestTooLittleMemory(t *testing.T) {
	hostOnly(t)
	o := shell(t, `ulimit -d 500000; exec "$ncclrun" -b 1G -e 1G`, "ncclrun="+program(t, "ncclrun"))
	o.exits(exitError).saysOnce("no memory for.*lower -e")
}
