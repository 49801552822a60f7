package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// MPI is an installation of MPI.
type MPI struct {
	Launcher string
	env      []string // what ranks need to load its library
	hydra    bool     // whether the launcher is MPICH's, which has flags of its own
}

// OpenMPI is the machine's Open MPI, which the project is built against: version 4 on Debian 12 and Ubuntu 24.04.
func OpenMPI(t testing.TB) MPI {
	t.Helper()
	testenv.NeedCommand(t, "mpirun.openmpi")
	return MPI{Launcher: "mpirun.openmpi"}
}

// OpenMPI5 is Open MPI 5, on which a build for version 4 runs as it is.
func OpenMPI5(t testing.TB) MPI {
	t.Helper()
	prefix := testenv.Tool(t, "openmpi5")
	return MPI{
		Launcher: filepath.Join(prefix, "bin/mpirun"),
		env:      []string{"LD_LIBRARY_PATH=" + filepath.Join(prefix, "lib")},
	}
}

// MPICH is the machine's MPICH. It needs a program built for it.
func MPICH(t testing.TB) MPI {
	t.Helper()
	testenv.NeedCommand(t, "mpiexec.mpich")
	return MPI{Launcher: "mpiexec.mpich", hydra: true}
}

// WrapperEnv is the environment in which scripts/mpirun.sh uses that MPI on the cluster.
func (c *Cluster) WrapperEnv(mpi MPI) []string {
	env := []string{
		"MPIRUN=" + mpi.Launcher,
		"HYDRA_LAUNCHER_EXEC=" + c.path("bin/ssh"),
		"OMPI_MCA_mpi_yield_when_idle=1",
		"OMPI_MCA_pml=ob1",
	}
	return append(env, mpi.env...)
}

// Job says where ranks run. The zero value is one rank on every host.
type Job struct {
	Slots      []int    // ranks on each host, in order; a host past the end, or with 0, gets none
	RoundRobin bool     // deal ranks to the hosts in turn, rather than fill one host after another
	Env        []string // NAME=VALUE for every rank; under Open MPI nothing else of the environment reaches them
	Flags      []string // more arguments for the launcher
}

// MPIRun prepares the launcher's command, on the head, to run argv as a job.
func (c *Cluster) MPIRun(mpi MPI, job Job, argv ...string) *exec.Cmd {
	if job.Slots == nil {
		job.Slots = slices.Repeat([]int{1}, len(c.Hosts))
	}
	placement := c.Placement(job)
	args := []string{mpi.Launcher, "-n", fmt.Sprint(len(placement))}
	if mpi.hydra {
		args = append(args, "-hosts", strings.Join(placement, ","))
		args = append(args, "-launcher", "ssh", "-launcher-exec", c.path("bin/ssh"))
	} else {
		args = append(args, c.openMPIArgs(job, slices.Concat(mpi.env, job.Env))...)
	}

	cmd := c.Head.Command(slices.Concat(args, job.Flags, argv)...)
	cmd.Env = slices.Concat(cmd.Env, mpi.env, job.Env)
	return cmd
}

// openMPIArgs returns the flags that place the job's ranks, and pass on the variables that env sets.
func (c *Cluster) openMPIArgs(job Job, env []string) []string {
	var hosts []string
	for i, slots := range job.Slots {
		if slots > 0 {
			hosts = append(hosts, fmt.Sprintf("%s:%d", c.Hosts[i].Name, slots))
		}
	}
	policy := "slot"
	if job.RoundRobin {
		policy = "node"
	}

	args := []string{
		"--allow-run-as-root", "--host", strings.Join(hosts, ","), "--map-by", policy, "--bind-to", "none",
		"--mca", "mpi_yield_when_idle", "1", // All hosts share the machine's cores.
		"--mca", "pml", "ob1", // This uses plain TCP between hosts, and does not probe for fabrics.
	}
	for _, setting := range env {
		name, _, _ := strings.Cut(setting, "=")
		args = append(args, "-x", name)
	}
	return args
}

// WaitForAllRanks gives shell commands that wait until every rank of one job has reached them. A script that runs in
// place of an MPI program needs them: Open MPI 5's launcher can hang if a rank ends before the others have started.
func (c *Cluster) WaitForAllRanks() string {
	arrivals, err := os.MkdirTemp(c.Dir, "arrivals")
	c.must(err)
	return fmt.Sprintf(`
		touch "%[1]s/${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
		until [ $(ls "%[1]s" | wc -l) = ${OMPI_COMM_WORLD_SIZE:-$PMI_SIZE} ]; do sleep 0.05; done
	`, arrivals)
}

// Placement returns the name of the host on which each rank of the job runs.
func (c *Cluster) Placement(job Job) []string {
	if job.Slots == nil {
		return c.Names()
	}
	var names []string
	left := slices.Clone(job.Slots)
	for slices.Max(left) > 0 {
		for i := range left {
			take := left[i]
			if job.RoundRobin {
				take = min(take, 1)
			}
			names = append(names, slices.Repeat([]string{c.Hosts[i].Name}, take)...)
			left[i] -= take
		}
	}
	return names
}
