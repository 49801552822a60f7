package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/internal/testutil/standin"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestARunThatMovesNothingIsNoSuccess(t *testing.T) {
	hostOnly(t)
	for line, code := range map[string]int{"ncclrun": exitBadVerdict, "ncclrun -c 0": 0, "all_reduce_perf": 0} {
		o := run(t, 0, line+" -b 1 -e 3 --prometheus m").exits(code)
		wantText(o, "the metrics", o.file("m"), `ncclrun_success{command="benchmark",backend="host"} 0`)
	}
}

func TestFaultStalledOutputsCostNoRow(t *testing.T) {
	hostOnly(t)
	const sizes = 200
	reader, writer, err := os.Pipe()
	testenv.Must(t, err)
	defer reader.Close()
	defer writer.Close()
	_, err = unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, 4096)
	testenv.Must(t, err)

	cmd := command(t, 0, "ncclrun -b 8 -e 1600 -i 8 -n 1 -T 0 --csv fifo --json r.json")
	cmd.Stdout = writer
	fifo := filepath.Join(cmd.Dir, "fifo")
	testenv.Must(t, syscall.Mkfifo(fifo, 0o600))
	var csv string
	o := finish(t, cmd, func(func() string) {
		await(t, "r.json", func() bool { return fileExists(filepath.Join(cmd.Dir, "r.json")) })
		csv = read(t, fifo)
		reader.Close()
	})
	o.exits(exitError).saysOnce("printing the results.*broken pipe")
	wantEqual(o, "rows saved", len(o.report().Results), 2*sizes)
	wantEqual(o, "lines of CSV", strings.Count(csv, "\n"), 1+2*sizes)
}

func TestAPathIsWrittenOrRefusedBeforeTheRun(t *testing.T) {
	hostOnly(t)
	needRoot(t)
	// A refusal prints no table, and leaves the file as it was.
	const helpers = `
		written() { "$@" -e 1K --json $file >log; grep -q schema $file; }
		refused() { if "$@" -e 1K --json $file >log; then exit 9; fi; test ! -s log; grep -qx old $file; }
		cp "$ncclrun" program; chmod 755 .
		nobody="setpriv --reuid 65534 --regid 65534 --clear-groups ./program"
		mkdir -m 1777 sticky; mkdir -m 755 closed; mkdir -m 777 open
		old() { file=$1; echo old >$file; chown 1234:1234 $file; chmod $2 $file; }
		kept() { test "$(stat -c '%u %g %a' $file)" = "1234 1234 $1"; }
	`
	withProgram(t, helpers+`
		old owned 640; written ./program; kept 640
		old sticky/writable 666; written $nobody; kept 666
		old sticky/readable 644; refused $nobody
		old closed/writable 666; written $nobody; kept 666
		old open/private 640; refused $nobody
		old open/readable 644; written $nobody

		mounted() { unshare --mount sh -ec "mount --bind -o $1 $file $file"'; exec "$@"' sh "${@:2}"; }
		old mounted 644; refused mounted ro ./program; written mounted rw ./program

		ln -s real link
		if ./program -e 1K --json real --csv link 2>log; then exit 9; fi
		grep -q 'both name' log
	`).exits(0)
}

func TestStandInTheDropInsFailuresKeepTheRulesOfParsers(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	o := runOnStandIn(t, host, 0, "all_reduce_perf -g 99 -J out.json").exits(exitUnsupported)
	wantText(o, "out.json", o.file("out.json"), `"errors":["`)
	wantNoText(o, "the output", o.stdout+o.stderr, " on ")

	host.Inject(standin.Fault{Call: "ncclAllReduce", Rank: new(1), Code: 3})
	cmd := command(t, 2, "all_reduce_perf -b 4K -e 4K -J out.json")
	cmd.Env = host.Environ(cmd.Env)
	wrapRanks(cmd, "sh", "-c", `NCCL_PROTO=LL$(test $OMPI_COMM_WORLD_RANK = 0 || echo 128) exec "$@"`, "sh")
	o = finish(t, cmd, nil).exits(exitNCCL).says("Test NCCL failure ncclrun '[^/]*NCCL_PROTO")
	wantText(o, "out.json", o.file("out.json"), "stand-in error 3")
	wantEqual(o, `uses of " on ", which marks a rank's line`, strings.Count(o.stdout, " on "), 2)
}

func TestTheDropInsBadUsageLeavesNoJSONAndQuotesThePathAsGiven(t *testing.T) {
	hostOnly(t)
	withProgram(t, `
		if "$ncclrun" --format nccl-tests -J out.json --csv 'bandwidth on 8' --json 'bandwidth on 8'; then exit 9; fi
		test ! -e out.json
	`).exits(0).says("both name bandwidth on 8:")
}

const sharedAsInNCCLTests = "NCCL_TESTS_DEVICE=0 NCCL_MULTI_RANK_GPU_ENABLE=1"

func TestStandInTheDropInSharesAGPUAsNCCLTestsDoes(t *testing.T) {
	hostOnly(t)
	machine := standin.EightGPUs()
	machine.Env = strings.Fields(sharedAsInNCCLTests)
	runOnStandIn(t, standin.Install(t, machine), 2, "all_reduce_perf -b 4K -e 4K -n 2").exits(0).says("shared-gpu")
}

func TestTheDropInSharesAGPUAsNCCLTestsDoes(t *testing.T) {
	gpuOnly(t)
	cmd := command(t, 2, sharedAsInNCCLTests+" all_reduce_perf -b 4K -e 4K -n 2")
	cmd.Args = cmd.Args[:len(cmd.Args)-1] // That is --share-gpu.
	finish(t, cmd, nil).exits(0).says("shared-gpu", "Out of bounds values : 0 OK")
}

func TestStandInWithoutWindowsTheDropInRegistersAsNCCLTestsDoes(t *testing.T) {
	hostOnly(t)
	for release, registrations := range map[int]int{23203: 0, 22605: 4} {
		machine := standin.EightGPUs()
		machine.NCCL = release
		machine.Env = []string{"NCCL_WIN_ENABLE=0"}
		host := standin.Install(t, machine)
		o := runOnStandIn(t, host, 0, "all_reduce_perf -g 2 -b 4K -e 4K -n 2 -R 2").exits(0)
		wantEqual(o, "plain registrations", len(host.Calls("ncclCommRegister")), registrations)
	}
}

// withOtherTuner builds a tuner, and returns the setting that has NCCL load it.
func withOtherTuner(t *testing.T) (setting, path string) {
	t.Helper()
	dir := t.TempDir()
	source, path := filepath.Join(dir, "other.c"), filepath.Join(dir, "libother.so")
	testenv.WriteFile(t, source, otherTuner, 0o644)
	if out, err := exec.Command("cc", "-shared", "-fPIC", "-o", path, source).CombinedOutput(); err != nil {
		t.Fatalf("building the tuner: %v\n%s", err, out)
	}
	return "NCCL_TUNER_PLUGIN=" + path, path
}

// otherTuner always takes a ring of one channel with the LL protocol, and says when it is first asked.
const otherTuner = `
	#include <stdio.h>
	static int succeed() { return 0; }
	static int choose(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
	                  int protocols, int *channels) {
		static int asked;
		if (!asked++) fputs("the other tuner was asked\n", stderr);
		costs[protocols] = 0;
		*channels = 1;
		return 0;
	}
	const void *ncclTunerPlugin_v3[] = {"other", succeed, choose, succeed};
`

func TestTuneMeasuresAgainstTheTunerThatItWouldReplace(t *testing.T) {
	gpuOnly(t)
	setting, path := withOtherTuner(t)
	o := run(t, 2, setting+" ncclrun tune all_reduce -b 1M -e 1M --budget 10 -o table --json r.json").exits(0)
	o.says("the other tuner was asked", "Ours would replace it")
	wantEqual(o, "the tuner that is replaced", o.report().Tune.Replaces, path)
}

// Ranks that followed different tuners would hang.
func TestStandInTuneRefusesATunerThatOnlySomeRanksHave(t *testing.T) {
	hostOnly(t)
	setting, _ := withOtherTuner(t)
	cmd := command(t, 2, "ncclrun tune all_reduce -b 4K -e 4K")
	cmd.Env = append(standin.Install(t, standin.EightGPUs()).Environ(cmd.Env), setting)
	wrapRanks(cmd, "sh", "-c", `test $OMPI_COMM_WORLD_RANK = 0 || unset NCCL_TUNER_PLUGIN; exec "$@"`, "sh")
	finish(t, cmd, nil).exits(exitUnsupported).says("rank 1 .*finds a tuner for other ranks, but none for this one")
}
