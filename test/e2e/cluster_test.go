package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// onCluster runs a line on the host back end, in the cluster's folder.
func onCluster(t *testing.T, c *testcluster.Cluster, cmd *exec.Cmd, meanwhile func(func() string)) *outcome {
	t.Helper()
	_ = os.Remove(filepath.Join(c.Dir, "r.json"))
	o := finish(t, cmd, meanwhile)
	o.dir = c.Dir
	return o
}

func argv(t *testing.T, line string) []string {
	return slices.Concat([]string{program(t, "ncclrun")}, strings.Fields(line), []string{"--backend", "host", "--json", "r.json"})
}

const sweep = "all -b 64K -e 64K -n 2"

func placed(o *outcome, c *testcluster.Cluster, hosts []string) {
	o.t.Helper()
	report, seen := o.exits(0).says("PASSED").report(), map[string]int{}
	if len(report.Ranks) != len(hosts) {
		o.fail("%d ranks, want %d", len(report.Ranks), len(hosts))
	}
	for i, rank := range report.Ranks {
		host := hosthash.Host{Name: hosts[i], BootID: c.Hosts[slices.Index(c.Names(), hosts[i])].BootID()}
		if rank.Host != host.Name || rank.LocalRank != seen[host.Name] || rank.HostHash != fmt.Sprintf("%016x", host.Hash()) {
			o.fail("%+v should be local rank %d on %+v", rank, seen[host.Name], host)
		}
		seen[host.Name]++
	}
}

var placements = []testcluster.Job{{Slots: []int{2, 2, 2}}, {Slots: []int{3, 1, 2}, RoundRobin: true}, {Slots: []int{1, 2, 1}}}

func TestOpenMPIAcrossHosts(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	for _, mpi := range []testcluster.MPI{testcluster.OpenMPI(t), testcluster.OpenMPI5(t)} {
		for _, job := range placements {
			placed(onCluster(t, c, c.MPIRun(mpi, job, argv(t, sweep)...), nil), c, c.Placement(job))
		}
	}
	wrapper := c.Head.Command(slices.Concat([]string{"env"}, c.WrapperEnv(testcluster.OpenMPI(t)), []string{
		filepath.Join(testenv.Root(t), "scripts/mpirun.sh"), "--hosts", "node1:2,node3:1", "--program",
	}, argv(t, sweep))...)
	placed(onCluster(t, c, wrapper, nil), c, []string{"node1", "node1", "node3"})
	onCluster(t, c, c.MPIRun(testcluster.MPICH(t), testcluster.Job{}, argv(t, sweep)...), nil).exits(1).saysOnce("cannot join them into one job")
}

func TestAnMPICHBuild(t *testing.T) {
	if testenv.OnGPU() {
		t.Skip("runs on the host back end")
	}
	mpich, bin := testcluster.MPICH(t), t.TempDir()
	finish(t, exec.Command("make", "-C", testenv.Root(t), "build", "MPI=mpich", "BIN="+bin), nil).exits(0)
	built := append([]string{filepath.Join(bin, "ncclrun")}, argv(t, "all_reduce,gather -b 64K -e 64K -n 2 -T 6")[1:]...)
	c := testcluster.New(t, 3)
	// MPICH 4.0 can hang in MPI_Finalize across hosts. Then the results must be whole, and the hang reported.
	finalized := func(o *outcome) *outcome {
		if o.code != 0 && strings.Contains(o.stdout, "MPICH 4.0") && len(o.report().Results) == 4 {
			o.says("no progress for 6s in phase mpi-finish").code = 0
		}
		return o
	}
	for _, job := range placements[1:] {
		placed(finalized(onCluster(t, c, c.MPIRun(mpich, job, built...), nil)).says("MPICH"), c, c.Placement(job))
	}
	stopped := testcluster.Job{Env: []string{"NCCLRUN_DRILL=stop:1:check"}}
	onCluster(t, c, c.MPIRun(mpich, stopped, built...), nil).exits(4).blames(1)
	c.StartSlurm(1)
	placed(finalized(onCluster(t, c, c.Head.Command(append([]string{"srun", "--mpi=pmi2", "-N3"}, built...)...), nil)), c, c.Names())
}

func TestSlurm(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	c.StartSlurm(2)
	root := testenv.Root(t)
	env := []string{"env", "NCCLRUN_BIN=" + program(t, "ncclrun"), "NCCLRUN_MPIRUN=" + filepath.Join(root, "scripts/mpirun.sh"), "OMPI_MCA_mpi_yield_when_idle=1"}
	for _, script := range []string{"srun.sbatch", "mpirun.sbatch"} {
		sbatch := []string{"sbatch", "--wait", "--nodes=3", "--gpus-per-node=2", "--output=log", filepath.Join(root, "deploy/slurm", script)}
		o := onCluster(t, c, c.Head.Command(slices.Concat(env, sbatch, argv(t, sweep)[1:])...), nil)
		o.stdout = read(t, o.path("log"))
		placed(o, c, []string{"node1", "node1", "node2", "node2", "node3", "node3"})
	}
	for _, wrong := range []string{"none", "pmi2"} {
		onCluster(t, c, c.Head.Command(append([]string{"srun", "--mpi=" + wrong, "-N3"}, argv(t, sweep)...)...), nil).exits(1).saysOnce("launch with srun --mpi=pmix")
	}
	// Unless told to, srun does not end a job when one of its tasks fails.
	srun := []string{"env", "NCCLRUN_DRILL=stop:2:check", "srun", "--mpi=pmix", "-N3"}
	onCluster(t, c, c.Head.Command(append(srun, argv(t, sweep+" -T 5")...)...), nil).says("rank 2 on node3").blames(2).leavesNoProcess()
}

func TestFaultACutLink(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	cmd := c.MPIRun(testcluster.OpenMPI(t), testcluster.Job{}, argv(t, "-e 64K -N 0 -T 4")...)
	o := onCluster(t, c, cmd, func(stdout func() string) {
		await(t, "a row", func() bool { return strings.Contains(stdout(), "64 KiB |") })
		c.Hosts[1].Cut()
		await(t, "the reachable hosts to be clear", func() bool {
			return len(c.Hosts[0].Processes("ncclrun"))+len(c.Hosts[2].Processes("ncclrun")) == 0
		})
		c.Hosts[1].Mend() // mpirun itself waits for the host
	})
	if o.says("rank 1 on node2 did not answer").blames(1); o.code == 0 || o.report().ExitCode != 4 {
		o.fail("exit %d", o.code)
	}
}

// These time real links, so they do not run beside this package's other tests, and take the cores from other packages'.
func TestCheckNamesTheSlowHosts(t *testing.T) {
	if testenv.OnGPU() {
		t.Skip("runs on the host back end")
	}
	for _, fleet := range []struct {
		hosts int
		slow  []string
	}{{5, nil}, {5, []string{"node5"}}, {5, []string{"node1", "node4"}}, {6, nil}, {6, []string{"node2"}}, {6, []string{"node3", "node4"}}} {
		t.Run(fmt.Sprint(fleet), func(t *testing.T) {
			c := testcluster.New(t, fleet.hosts)
			for _, host := range c.Hosts {
				host.Shape(map[bool]int{false: 60, true: 30}[slices.Contains(fleet.slow, host.Name)])
			}
			urgent := append([]string{"nice", "-n", "-20"}, argv(t, "check -e 256K --exclude-file bad")...)
			o := onCluster(t, c, c.MPIRun(testcluster.OpenMPI(t), testcluster.Job{}, urgent...), nil)
			o.exits(7 * min(1, len(fleet.slow)))
			if excluded := strings.TrimSpace(read(t, o.path("bad"))); !slices.Equal(o.report().Culprits(), fleet.slow) || excluded != strings.Join(fleet.slow, ",") {
				o.fail("culprits %v, excluded %q", o.report().Culprits(), excluded)
			}
		})
	}
}

func TestCheckOutlivesAFailingHostButNotAStoppedOne(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 4)
	var always []string
	for nth := range 20 {
		always = append(always, fmt.Sprint("fail:2:check:", nth+1))
	}
	check := func(drill string) *outcome {
		job := testcluster.Job{Env: []string{"NCCLRUN_DRILL=" + drill}}
		return onCluster(t, c, c.MPIRun(testcluster.OpenMPI(t), job, argv(t, "check -e 64K -T 8 --tolerance 99")...), nil)
	}
	o := check(strings.Join(always, ",")).exits(7).says("node3 fails.*a drill").blames(2)
	if stages := o.report().Check.Stages; stages[len(stages)-1].Name != result.StageEveryone || stages[len(stages)-1].Median == 0 {
		o.fail("the others did not go on")
	}
	check("stop:1:init:2").exits(4).says("rank 1 on node2 did not answer").blames(1)
}
