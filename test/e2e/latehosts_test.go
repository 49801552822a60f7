package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// These tests hold a check's files to the truth when a host is late, is cut off, or is signaled before the others.

func signalHost(t *testing.T, host *testcluster.Host, signal syscall.Signal) {
	t.Helper()
	testenv.Must(t, syscall.Kill(host.Processes("ncclrun")[0], signal))
}

func TestAHostThatStartsAfterTheCheckKeepsItsFiles(t *testing.T) {
	hostOnly(t)
	each(t, []int{0, 2}, func(t *testing.T, late int) {
		c := testcluster.New(t, 3)
		const line = "ncclrun " + lenientCheck + " --join-timeout 4 --hosts node[1-3]"
		allExit(c, onEach(t, []*testcluster.Host{c.Hosts[1], c.Hosts[2-late]}, line, nil), exitBadVerdict)

		o := onEach(t, c.Hosts[late:][:1], line, nil)[0].exits(exitTimeout)
		o.says(fmt.Sprint("wrote r.json.rank", late)).excludes(c.Hosts[late].Name).checkedTheRest()
	})
}

// Such a host reckons its rank by its own count, and so differs from the report.
func TestALateHostWithFewerRanksKeepsTheFilesToo(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	const line = "ncclrun " + lenientCheck + " --join-timeout 4 --hosts node[1-3] --per-host "
	allExit(c, onEach(t, c.Hosts[:2], line+"2", nil), exitBadVerdict)

	o := onEach(t, c.Hosts[2:], line+"1", nil)[0].exits(exitTimeout).says("wrote r.json.rank2").excludes("node3")
	wantEqual(o, "the report's exit code", o.report().ExitCode, exitBadVerdict)
}

func TestAnotherJobThatCannotJoinReplacesTheReportOfAnAbsentHost(t *testing.T) {
	hostOnly(t)
	for name, rerun := range map[string]struct {
		host int
		line string
	}{
		"a check in which another host has that rank": {1, lenientCheck + " --hosts node1,node3,node2"},
		"a benchmark on that host":                    {2, "-e 8 --hosts node[1-3]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.New(t, 3)
			const first = "ncclrun " + lenientCheck + " --join-timeout 4 --hosts node[1-3]"
			allExit(c, onEach(t, c.Hosts[:2], first, nil), exitBadVerdict)

			o := onEach(t, c.Hosts[rerun.host:][:1], "ncclrun "+rerun.line+" --join-timeout 1", nil)[0]
			wantEqual(o, "the report's exit code", o.exits(exitTimeout).report().ExitCode, exitTimeout)
		})
	}
}

func TestAHostThatCannotJoinReplacesAnEarlierPass(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	const line = "ncclrun " + lenientCheck + " --hosts node[1-3]"
	allExit(c, onEach(t, c.Hosts, line, nil), 0)

	o := onEach(t, c.Hosts[2:], line+" --join-timeout 1", nil)[0].exits(exitTimeout)
	wantEqual(o, "the report's exit code", o.report().ExitCode, exitTimeout)
}

func TestWithNoListOfHostsALateOneClearsAndBlamesNone(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	testenv.WriteFile(t, filepath.Join(c.Dir, "bad"), "node3\n", 0o644)
	const line = lenientCheck + " --join-timeout 4 --coordinator node1 --nodes 3 --node-rank "
	var cmds []*exec.Cmd
	for i, host := range c.Hosts {
		argv := clusterArgv(t, fmt.Sprint(line, i))
		cmds = append(cmds, host.Command(append([]string{"env", "NCCLRUN_TOKEN=" + testSecret}, argv...)...))
	}

	o := allExit(c, finishAll(t, cmds[:2], nil), exitBadVerdict).blames(2)
	wantEqual(o, "the exclude file after the check", o.file("bad"), "node3\n")
	finishAll(t, cmds[2:], nil)[0].exits(exitTimeout).says("rank 0 did not answer")
	wantEqual(o, "the exclude file after the late host", o.file("bad"), "node3\n")
}

func TestACheckThatRanAloneKeepsTheExcludeFile(t *testing.T) {
	hostOnly(t)
	bad := filepath.Join(t.TempDir(), "bad")
	testenv.WriteFile(t, bad, "earlier\n", 0o644)
	o := run(t, 0, "JOB_COMPLETION_INDEX=1 ncclrun check -e 64K --exclude-file "+bad).exits(0).says("ran alone")
	kept, err := os.ReadFile(bad)
	testenv.Must(t, err)
	wantEqual(o, "the exclude file", string(kept), "earlier\n")
}

func TestFaultASignalToAHostThatIsCutOffKeepsTheOthersReport(t *testing.T) {
	hostOnly(t)
	const line = "ncclrun " + lenientCheck + " -T 12 --hosts node[1-4]"
	t.Run("as it joins", func(t *testing.T) {
		t.Parallel()
		c := testcluster.New(t, 4)
		c.Hosts[0].Cut()
		o := onEach(t, c.Hosts[:1], line, func(func() string) {
			for _, o := range onEach(t, c.Hosts[1:], line+" --join-timeout 4", nil) {
				o.exits(exitBadVerdict)
			}
			signalHost(t, c.Hosts[0], syscall.SIGINT)
		})[0]
		o.exits(exitSignal + 2).excludes("node1").checkedTheRest()
	})
	t.Run("during the check", func(t *testing.T) {
		t.Parallel()
		c := testcluster.New(t, 4)
		c.Hosts[3].Shape(2) // This leaves time for the cut.
		outcomes := onEach(t, c.Hosts, line, func(stdout func() string) {
			awaitOutput(t, stdout, "4 ranks")
			c.Hosts[2].Cut()
			signalHost(t, c.Hosts[2], syscall.SIGTERM)
		})
		outcomes[2].exits(exitSignal + 15).says(`wrote r.json.rank2`)
		allExit(c, slices.Delete(outcomes, 2, 3), exitBadVerdict).excludes("node3").checkedTheRest()
	})
}

func TestFaultCancellingACheckBlamesNoneOfTheHostsThatHearFirst(t *testing.T) {
	hostOnly(t)
	// The third host gets SIGTERM, and then the one with the index last gets a signal.
	cancel := func(t *testing.T, c *testcluster.Cluster, last int, signal syscall.Signal) func(func() string) {
		c.Hosts[3].Shape(1) // This leaves time for the signals.
		return func(stdout func() string) {
			awaitOutput(t, stdout, "4 ranks")
			signalHost(t, c.Hosts[2], syscall.SIGTERM)
			time.Sleep(300 * time.Millisecond)
			signalHost(t, c.Hosts[last], signal)
		}
	}
	t.Run("MPI", func(t *testing.T) {
		t.Parallel()
		c := testcluster.New(t, 4)
		cmd := c.MPIRun(testcluster.OpenMPI(t), testcluster.Job{}, clusterArgv(t, lenientCheck)...)
		onCluster(t, c, cmd, cancel(t, c, 0, syscall.SIGTERM)).exitsNonZero().says("INTERRUPTED").blames()
	})
	t.Run("Ctrl-C on the same host over TCP", func(t *testing.T) {
		t.Parallel()
		c := testcluster.New(t, 4)
		outcomes := onEach(t, c.Hosts, "ncclrun "+lenientCheck+" --hosts node[1-4]", cancel(t, c, 2, syscall.SIGINT))
		allExit(c, outcomes, exitSignal+2).says("INTERRUPTED").blames()
	})
	t.Run("Ctrl-C over TCP", func(t *testing.T) {
		t.Parallel()
		c := testcluster.New(t, 4)
		outcomes := onEach(t, c.Hosts, "ncclrun "+lenientCheck+" --hosts node[1-4]", cancel(t, c, 1, syscall.SIGINT))
		outcomes[2].exitsNonZero() // It ends by whichever signal takes effect first.
		allExit(c, slices.Delete(outcomes, 2, 3), exitSignal+2).says("INTERRUPTED").blames()
	})
}
