package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// shortSweep runs every collective once, for tests of how a job is launched.
const shortSweep = "all -b 64K -e 64K -n 2"

// clusterFlags returns ncclrun's arguments for a run on a test cluster: the given ones, the host back end, and r.json.
func clusterFlags(args string) []string {
	return strings.Fields(args + " --backend host --json r.json")
}

// clusterArgv is clusterFlags with the program in front.
func clusterArgv(t *testing.T, args string) []string {
	return append([]string{program(t, "ncclrun")}, clusterFlags(args)...)
}

// onCluster is finish for a command of a test cluster. These share a folder, so it first removes the last report.
func onCluster(t *testing.T, c *testcluster.Cluster, cmd *exec.Cmd, meanwhile func(stdout func() string)) *outcome {
	t.Helper()
	if err := os.Remove(filepath.Join(c.Dir, "r.json")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return finish(t, cmd, meanwhile)
}

// onHead runs a command, given in parts, on the cluster's head.
func onHead(t *testing.T, c *testcluster.Cluster, parts ...[]string) *outcome {
	t.Helper()
	return onCluster(t, c, c.Head.Command(slices.Concat(parts...)...), nil)
}

// passedOn wants a job that passed, and whose ranks knew that they ran on these hosts, in this order.
func (o *outcome) passedOn(c *testcluster.Cluster, hosts ...string) {
	o.t.Helper()
	report := o.says("PASSED").report()
	wantEqual(o, "ranks", len(report.Ranks), len(hosts))

	ranksSoFar := map[string]int{}
	for i, rank := range report.Ranks {
		name := hosts[i]
		host := hosthash.Host{Name: name, BootID: c.Hosts[slices.Index(c.Names(), name)].BootID()}
		wantEqual(o, fmt.Sprint("the host of rank ", i), rank.Host, name)
		wantEqual(o, fmt.Sprint("the local rank of rank ", i), rank.LocalRank, ranksSoFar[name])
		wantEqual(o, fmt.Sprint("the host hash of rank ", i), rank.HostHash, fmt.Sprintf("%016x", host.Hash()))
		ranksSoFar[name]++
	}
}

// unevenJobs give three hosts different numbers of ranks.
func unevenJobs() []testcluster.Job {
	return []testcluster.Job{{Slots: []int{3, 1, 2}, RoundRobin: true}, {Slots: []int{1, 2, 1}}}
}

func TestOpenMPIAcrossHosts(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	argv := clusterArgv(t, shortSweep)

	jobs := append(unevenJobs(), testcluster.Job{Slots: []int{2, 2, 2}})
	for _, mpi := range []testcluster.MPI{testcluster.OpenMPI(t), testcluster.OpenMPI5(t)} {
		for _, job := range jobs {
			onCluster(t, c, c.MPIRun(mpi, job, argv...), nil).exits(0).passedOn(c, c.Placement(job)...)
		}
	}

	env := append([]string{"env"}, c.WrapperEnv(testcluster.OpenMPI(t))...)
	wrapper := []string{filepath.Join(testenv.Root(t), "scripts/mpirun.sh"), "--hosts", "node1:2,node3:1", "--program"}
	onHead(t, c, env, wrapper, argv).exits(0).passedOn(c, "node1", "node1", "node3")

	wrongLibrary := testcluster.Job{Env: []string{"NCCLRUN_MPI_LIB=" + testenv.Tool(t, "openmpi5")}}
	wrongLauncher := c.MPIRun(testcluster.MPICH(t), wrongLibrary, argv...)
	onCluster(t, c, wrongLauncher, nil).exits(exitError).saysOnce("cannot join them into one job")
}

func TestMPICHAcrossHosts(t *testing.T) {
	skipOnGPU(t)
	mpich := testcluster.MPICH(t)
	argv := clusterArgv(t, "all_reduce,gather -b 64K -e 64K -n 2 -T 6")
	c := testcluster.New(t, 3)

	// MPICH 4.0 can hang in MPI_Finalize across hosts. Then the results must be whole, and the hang reported.
	endedWell := func(o *outcome) *outcome {
		if o.code == 0 || !strings.Contains(o.stdout, "MPICH 4.0") {
			return o.exits(0)
		}
		wantEqual(o, "rows", len(o.report().Results), 4)
		return o.exitsNonZero().says("no progress for 6s in phase mpi-finish")
	}
	for _, job := range unevenJobs() {
		o := onCluster(t, c, c.MPIRun(mpich, job, argv...), nil)
		endedWell(o).says("MPICH").passedOn(c, c.Placement(job)...)
	}

	stopped := testcluster.Job{Env: []string{"NCCLRUN_DRILL=stop:1:check"}}
	onCluster(t, c, c.MPIRun(mpich, stopped, argv...), nil).exits(exitTimeout).blames(1)

	c.StartSlurm(1)
	o := onHead(t, c, strings.Fields("srun --mpi=pmi2 -N3"), argv)
	endedWell(o).passedOn(c, c.Names()...)
}

func TestSlurm(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	c.StartSlurm(2)

	root := testenv.Root(t)
	sbatch := []string{
		"env",
		"NCCLRUN_BIN=" + program(t, "ncclrun"),
		"NCCLRUN_MPIRUN=" + filepath.Join(root, "scripts/mpirun.sh"),
		"OMPI_MCA_mpi_yield_when_idle=1",
		"sbatch", "--wait", "--nodes=3", "--gpus-per-node=2", "--output=log",
	}
	for _, name := range []string{"srun.sbatch", "mpirun.sbatch"} {
		script := []string{filepath.Join(root, "deploy/slurm", name)}
		o := onHead(t, c, sbatch, script, clusterFlags(shortSweep))
		o.stdout = o.file("log")
		o.exits(0).passedOn(c, "node1", "node1", "node2", "node2", "node3", "node3")
	}

	// With no PMI that fits the library, the tasks join over TCP, unless MPI is required.
	openMPIOnly := []string{"env", "NCCLRUN_MPI_LIB=" + testenv.Tool(t, "openmpi5")}
	for _, wrongPlugin := range []string{"none", "pmi2"} {
		srun := slices.Concat(openMPIOnly, strings.Fields("srun -N3 -n4 --mpi="+wrongPlugin))
		o := onHead(t, c, srun, clusterArgv(t, shortSweep))
		o.exits(0).saysOnce("NCCLRUN_TOKEN is not set").passedOn(c, "node1", "node1", "node2", "node3")
		o = onHead(t, c, srun, clusterArgv(t, shortSweep+" --bootstrap mpi"))
		o.exits(exitError).saysOnce("launch with srun --mpi=pmix")
	}

	// Unless told to, srun does not end a job when one of its tasks fails, so ncclrun must have the others killed.
	// srun passes on the code of rank 0, unless that rank too is killed before it can exit.
	srun := strings.Fields("env NCCLRUN_DRILL=stop:2:check srun --mpi=pmix -N3")
	o := onHead(t, c, srun, clusterArgv(t, shortSweep+" -T 5"))
	o.exitsOneOf(exitTimeout, exitKilled).says("rank 2 on node3").blames(2).leavesNoProcess()
	wantEqual(o, "the report's exit code", o.report().ExitCode, exitTimeout)
}

func TestFaultACutLink(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	cmd := c.MPIRun(testcluster.OpenMPI(t), testcluster.Job{}, clusterArgv(t, "-e 64K -N 0 -T 4")...)

	o := onCluster(t, c, cmd, func(stdout func() string) {
		awaitOutput(t, stdout, "64 KiB |")
		c.Hosts[1].Cut()
		await(t, "the ranks on the reachable hosts to end", func() bool {
			return len(c.Hosts[0].Processes("ncclrun"))+len(c.Hosts[2].Processes("ncclrun")) == 0
		})
		c.Hosts[1].Mend() // mpirun does not exit until it reaches the host again.
	})
	o.exitsNonZero().says("rank 1 on node2 did not answer").blames(1)
	wantEqual(o, "the report's exit code", o.report().ExitCode, exitTimeout)
}
