package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/standin"
	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// torchrun gives the start of a command line for the real torchrun: the machine's own, if it has one.
func torchrun(t *testing.T, flags string) []string {
	t.Helper()
	path, err := exec.LookPath("torchrun")
	if err != nil {
		path = filepath.Join(testenv.Tool(t, "pytorch"), "bin", "torchrun")
	}
	return slices.Concat([]string{path, "--no-python"}, strings.Fields(flags))
}

// localTorchrun is torchrun for workers on loopback. The agent listens on the port that it gives them as MASTER_PORT.
func localTorchrun(t *testing.T, workers int) []string {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	testenv.Must(t, free.Close())
	port := free.Addr().(*net.TCPAddr).Port
	return torchrun(t, fmt.Sprintf("--nproc-per-node %d --master-addr 127.0.0.1 --master-port %d", workers, port))
}

// underTorchrun prepares two workers on loopback.
func underTorchrun(t *testing.T, argv ...string) *exec.Cmd {
	t.Helper()
	argv = append(localTorchrun(t, 2), argv...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = t.TempDir()
	cmd.Env = environment(t)
	return cmd
}

// This test is in the GPU suite too.
func TestTorchrunsWorkersAreOneJob(t *testing.T) {
	t.Parallel()
	argv := strings.Fields("all_reduce -b 1M -e 1M -n 2 --json r.json" + byBackend("", " --share-gpu"))
	o := finish(t, underTorchrun(t, append([]string{program(t, "ncclrun")}, argv...)...), nil)
	wantEqual(o, "ranks", len(o.verified(2).Ranks), 2)
	o.saysOnce("PASSED").saysOnce("NCCLRUN_TOKEN is not set")
}

func TestAWorkerThatCallsNcclrunIsNotWaitedFor(t *testing.T) {
	hostOnly(t)
	script := `if [ $RANK = 1 ]; then "$0" -e 8 --json r.json; exit; fi`
	o := finish(t, underTorchrun(t, "bash", "-c", script, program(t, "ncclrun")), nil)
	o.exits(0).says("warning: this ran alone.*torchrun", `PASSED.*\(ran alone`)
	wantEqual(o, "ranks", len(o.report().Ranks), 1)
}

func TestTorchrunAcrossHosts(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 2)
	agent := func(node int) *exec.Cmd {
		flags := fmt.Sprint("--nnodes 2 --nproc-per-node 2 --master-addr node1 --node-rank ", node)
		return c.Hosts[node].Command(slices.Concat(torchrun(t, flags), clusterArgv(t, shortSweep))...)
	}
	o := finish(t, agent(0), func(func() string) { finish(t, agent(1), nil).exits(0) })
	o.exits(0).passedOn(c, "node1", "node1", "node2", "node2")
}

func TestStandInTheExampleRunsUnderTorchrunWithNoMPI(t *testing.T) {
	hostOnly(t)
	example := filepath.Join(t.TempDir(), "sum")
	finish(t, exec.Command("go", "build", "-C", testenv.Root(t), "-o", example, "./examples/torchrun"), nil).exits(0)

	cmd := underTorchrun(t, example)
	cmd.Env = standin.Install(t, standin.EightGPUs()).Environ(cmd.Env)
	finish(t, cmd, nil).exits(0).says("rank 0 of 2: the ranks add up to 1", "rank 1 of 2: the ranks add up to 1")
}
