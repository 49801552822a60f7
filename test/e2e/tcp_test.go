package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/standin"
	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// These tests start ncclrun once on each host, with no launcher.

// testSecret serves every test, since each has a cluster of its own.
const testSecret = "known-only-to-the-tests"

// onEach runs a line on some hosts at once, as pdsh would, and gives each one's outcome. Leading NAME=value words set
// variables. meanwhile, if not nil, is called while they run, with the standard output of the first.
func onEach(
	t *testing.T, hosts []*testcluster.Host, line string, meanwhile func(stdout func() string),
) []*outcome {
	t.Helper()
	settings, args, _ := strings.Cut(line, "ncclrun ")
	argv := slices.Concat(strings.Fields("env NCCLRUN_TOKEN="+testSecret+" "+settings), clusterArgv(t, args))
	var commands []*exec.Cmd
	for _, host := range hosts {
		commands = append(commands, host.Command(argv...))
	}
	return finishAll(t, commands, meanwhile)
}

// finishAll is finish for several commands. Each is started while those before it run.
func finishAll(t *testing.T, commands []*exec.Cmd, meanwhile func(stdout func() string)) []*outcome {
	t.Helper()
	outcomes := make([]*outcome, len(commands))
	var startFrom func(i int, firstStdout func() string)
	startFrom = func(i int, firstStdout func() string) {
		if i == len(commands) {
			if meanwhile != nil {
				meanwhile(firstStdout)
			}
			return
		}
		outcomes[i] = finish(t, commands[i], func(stdout func() string) {
			if i == 0 {
				firstStdout = stdout
			}
			startFrom(i+1, firstStdout)
		})
	}
	startFrom(0, nil)
	return outcomes
}

// allExit wants the same code from every host, and no process left on any. It gives the first outcome.
func allExit(c *testcluster.Cluster, outcomes []*outcome, code int) *outcome {
	outcomes[0].t.Helper()
	for _, o := range outcomes {
		o.exits(code)
		wantNoText(o, "the output", o.stdout+o.stderr, testSecret)
	}
	for _, host := range c.Hosts {
		wantEqual(outcomes[0], "processes left on "+host.Name, len(host.Processes("ncclrun")), 0)
	}
	wantNoText(outcomes[0], "r.json", outcomes[0].file("r.json"), testSecret)
	return outcomes[0]
}

func TestEveryCommandRunsOnAListOfHosts(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	const list = " --hosts node[1-3]"

	o := allExit(c, onEach(t, c.Hosts, "ncclrun "+shortSweep+list+" --per-host 2 --trace t.json", nil), 0)
	o.passedOn(c, "node1", "node1", "node2", "node2", "node3", "node3")
	wantEqual(o, "the MPI library", o.report().Software.MPI, "")
	wantText(o, "the trace", o.file("t.json"), "rank 5 on node3")

	o = allExit(c, onEach(t, c.Hosts, "ncclrun soak --duration 1 -e 64K"+list, nil), 0)
	o.passedOn(c, c.Names()...)
	for _, o := range onEach(t, c.Hosts, "ncclrun doctor"+list, nil) {
		wantEqual(o.exitsByFindings(), "the command", o.report().Command, "doctor")
	}
	allExit(c, onEach(t, c.Hosts, "NCCLRUN_DRILL=corrupt:2:check ncclrun -e 8"+list, nil), exitBadVerdict).blames(2)
	allExit(c, onEach(t, c.Hosts, "ncclrun no_such"+list, nil), exitUsage).saysOnce("no_such")
}

func TestAHostThatNeverComesIsNamed(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	// The wait for the absent outlasts -T, which must not cut it short.
	const line = "ncclrun -T 2 --join-timeout 4 --per-host 2 --hosts node[1-3]"

	outcomes := onEach(t, c.Hosts[:2], line, nil)
	allExit(c, outcomes, exitTimeout).blames(4, 5)
	for _, o := range outcomes {
		o.saysOnce("ranks 4-5 on node3 did not join within 4s")
	}

	// The first host's absence must also replace the last run's report.
	outcomes = onEach(t, c.Hosts[1:], line, nil)
	allExit(c, outcomes, exitTimeout).blames(0)
	for _, o := range outcomes {
		o.saysOnce("rank 0 did not answer at node1:")
	}
}

// The host that is cut off gives up last, takes the first host for the absent one, and shares its folder.
func TestAHostThatCannotJoinKeepsTheFirstHostsReport(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	c.Hosts[2].Cut()
	const line = "ncclrun --hosts node[1-3] --join-timeout "
	var joined []*outcome
	cutOff := onEach(t, c.Hosts[2:], line+"6", func(func() string) { joined = onEach(t, c.Hosts[:2], line+"3", nil) })
	cutOff[0].exits(exitTimeout).says("rank 0 did not answer")
	allExit(c, joined, exitTimeout).blames(2)
}

func TestFaultARankIsLostOverTCP(t *testing.T) {
	hostOnly(t)
	type loss struct {
		action string
		rank   int
	}
	each(t, []loss{{"kill", 3}, {"kill", 0}, {"stop", 0}, {"stop", 5}, {"hang", 2}}, func(t *testing.T, l loss) {
		c := testcluster.New(t, 3)
		line := fmt.Sprintf("NCCLRUN_DRILL=%s:%d:check:20 ncclrun -e 1K -f 2 -b 8 -T 6 --per-host 2 --hosts node[1-3]",
			l.action, l.rank)
		o := allExit(c, onEach(t, c.Hosts, line, nil), exitTimeout).blames(l.rank)
		wantAtLeast(o, "rows saved", len(o.report().Results), 1)
	})
}

func TestFaultALinkIsCutOverTCP(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	outcomes := onEach(t, c.Hosts, "ncclrun -e 64K -N 0 -T 4 --hosts node[1-3]", func(stdout func() string) {
		awaitOutput(t, stdout, "64 KiB |")
		c.Hosts[1].Cut()
	})
	allExit(c, outcomes, exitTimeout).says("rank 1 on node2 did not answer").blames(1)
	outcomes[1].says("rank 1 on node2 can reach no other host")
}

// Each host takes the other for the culprit, and they share a folder.
func TestFaultTheFirstHostsReportOutlivesACutOverTCP(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 2)
	outcomes := onEach(t, c.Hosts, "ncclrun -e 64K -N 0 -T 4 --hosts node[1-2]", func(stdout func() string) {
		awaitOutput(t, stdout, "64 KiB |")
		c.Hosts[1].Cut()
	})
	allExit(c, outcomes, exitTimeout).blames(1)
}

func TestFaultOnlyTheLargerSideOfACutSoaksOnOverTCP(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	const line = "ncclrun soak -e 16K --duration 12 -T 8 --on-fault shrink --hosts node[1-3]"
	outcomes := onEach(t, c.Hosts, line, func(stdout func() string) {
		awaitOutput(t, stdout, "3 ranks")
		time.Sleep(2 * time.Second) // The soak prints nothing as it enters its loop.
		c.Hosts[2].Cut()
	})
	outcomes[2].exits(exitTimeout).says("rank 2 on node3 can reach no other host")
	allExit(c, outcomes[:2], exitBadVerdict).blames(2)
}

func TestFaultAnExcludedRankEndsWithTheOthersOverTCP(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	const line = "NCCLRUN_DRILL=hang:2:check:5 ncclrun soak -e 16K -T 6 --on-fault shrink --hosts node[1-3]"
	outcomes := onEach(t, c.Hosts, line, func(stdout func() string) {
		awaitOutput(t, stdout, "3 ranks")
		time.Sleep(10 * time.Second) // The others shrink after three quarters of -T.
		for _, pid := range append(c.Hosts[0].Processes("ncclrun"), c.Hosts[1].Processes("ncclrun")...) {
			testenv.Must(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	})
	outcomes[0].exitsNonZero()
	outcomes[1].exitsNonZero()
	// Had it not been excluded, it would report the others.
	wantEqual(outcomes[2].exits(exitTimeout), "what the excluded rank says", outcomes[2].stderr, "")
}

func TestFaultARankIsLostAsAJobStartsOrEndsOverTCP(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	const line = " ncclrun -e 8 -T 5 --per-host 2 --hosts node[1-3]"
	allExit(c, onEach(t, c.Hosts, "NCCLRUN_DRILL=kill:2:exchange"+line, nil), exitTimeout).blames(2)

	outcomes := onEach(t, c.Hosts, "NCCLRUN_DRILL=kill:4:mpi-finish"+line, nil)
	outcomes[2].exits(exitKilled).says("rank 4 was ended by signal 9")
	allExit(c, outcomes[:2], 0).blames()
}

func TestFaultASoakGoesOnWithoutAStoppedRankOverTCP(t *testing.T) {
	hostOnly(t)
	o := run(t, 0, "NCCLRUN_DRILL=stop:2:check:5 ncclrun soak --per-host 3 -e 64K --duration 10 -T 8 "+
		"--on-fault shrink --json r.json")
	o.exits(exitBadVerdict).blames(2).leavesNoProcess()
}

func TestFaultSignalsReachTheRanksOfAHost(t *testing.T) {
	hostOnly(t)
	const line = "ncclrun --per-host 3 -e 64K -N 0 --json r.json"
	interrupt := func(cmd *exec.Cmd, signal syscall.Signal, before func()) *outcome {
		return finish(t, cmd, func(stdout func() string) {
			awaitOutput(t, stdout, "64 KiB |")
			before()
			sendSignal(t, cmd, signal)
		})
	}
	terminated := interrupt(command(t, 0, line), syscall.SIGTERM, func() {})
	terminated.exits(exitSignal + 15).says("INTERRUPTED").leavesNoProcess()

	host := testcluster.New(t, 1).Hosts[0]
	killed := interrupt(host.Command(clusterArgv(t, "--per-host 3 -e 64K -N 0")...), syscall.SIGKILL, func() {
		if count := len(host.Processes("ncclrun")); count != 4 {
			t.Errorf("%d processes run, want the first and its 3 ranks", count)
		}
	})
	killed.exitsNonZero()
	await(t, "the ranks to end", func() bool { return len(host.Processes("ncclrun")) == 0 })
}

// The secret comes from a pipe, which only the first process can read.
func TestAPodsVariablesJoinOnlyIfAsked(t *testing.T) {
	hostOnly(t)
	const pod = "LWS_GROUP_SIZE=2 LWS_LEADER_ADDRESS=127.0.0.1"
	const line = `pod() { LWS_WORKER_INDEX=$1 $ncclrun -e 8 --json r.json "${@:2}"; }
		joined() { pod $1 --bootstrap tcp --per-host 2 --token-file <(echo $TMPDIR$TMPDIR); }
		`
	settings := append(strings.Fields(pod), "ncclrun="+program(t, "ncclrun"))
	o := shell(t, line+"joined 1 & joined 0; wait $!", settings...).exits(0).says(`(?m)^PASSED: .* verified$`)
	wantEqual(o, "ranks", len(o.report().Ranks), 4)

	o = shell(t, line+"pod 1", settings...).exits(0)
	o.says("warning: this ran alone.*LeaderWorkerSet", `PASSED.*\(ran alone`)
	wantEqual(o, "ranks", len(o.report().Ranks), 1)
	run(t, 0, "JOB_COMPLETION_INDEX=1 all_reduce_perf -b8 -e8").exits(0).says("warn: running alone.*Kubernetes")
	run(t, 0, "JOB_COMPLETION_INDEX=1 ncclrun doctor --json r.json").exitsByFindings().says("warning: this ran alone")
}

func TestStandInAHostStartsARankForEachGPU(t *testing.T) {
	hostOnly(t)
	each(t, []int{1, 4}, func(t *testing.T, gpusEach int) {
		machine := standin.EightGPUs()
		host := standin.Install(t, machine)
		line := fmt.Sprint("NCCLRUN_TOKEN=", testSecret, " ", standInBenchmark, " --hosts 127.0.0.1 -g ", gpusEach)
		o := runOnStandIn(t, host, 0, line)

		processes := map[int]bool{}
		ranks := o.verified(2).Ranks
		wantEqual(o, "ranks", len(ranks), 8)
		for i, rank := range ranks {
			wantEqual(o, fmt.Sprint("the GPU of rank ", i), rank.GPUUUID, machine.GPUs[i].UUID)
			processes[rank.PID] = true
		}
		wantEqual(o, "processes", len(processes), 8/gpusEach)
	})
}

func TestStandInADriverThatHangsAsGPUsAreCountedEndsTheJob(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	host.Inject(standin.Fault{Call: "cuInit", Effect: standin.Hang})
	o := runOnStandIn(t, host, 0, "NCCLRUN_TOKEN="+testSecret+" "+standInBenchmark+" --hosts 127.0.0.1 -T 2")
	o.exits(exitTimeout).says("counting this host's GPUs: the driver did not answer within 2s").leavesNoProcess()
	wantEqual(o, "the saved exit code", o.report().ExitCode, exitTimeout)
}

// This test is in the GPU suite too.
func TestRanksOfOneHostNeedNoLauncher(t *testing.T) {
	t.Parallel()
	line := "ncclrun all_reduce,alltoall -b 1M -e 1M -n 2 --per-host 2 --json r.json"
	if testenv.OnGPU() {
		line += " --share-gpu"
	}
	o := run(t, 0, line)
	wantEqual(o, "ranks", len(o.verified(4).Ranks), 2)
}
