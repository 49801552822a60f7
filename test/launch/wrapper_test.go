package launch

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// eachMPI runs a test under every launcher, on three hosts. build is the Makefile's name for the MPI to link.
func eachMPI(t *testing.T, test func(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI, build string)) {
	for _, each := range []struct {
		name, build string
		find        func(testing.TB) testcluster.MPI
	}{
		{"openmpi", "openmpi", testcluster.OpenMPI},
		{"openmpi5", "openmpi", testcluster.OpenMPI5},
		{"mpich", "mpich", testcluster.MPICH},
	} {
		t.Run(each.name, func(t *testing.T) { test(t, testcluster.New(t, 3), each.find(t), each.build) })
	}
}

func wrapper(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI, args ...string) *exec.Cmd {
	return withEnv(c.Head.Command(append([]string{inCheckout(t, "scripts/mpirun.sh")}, args...)...), c.WrapperEnv(mpi)...)
}

// probe writes a program for ranks to run in place of ncclrun, which prints the given shell words on one line.
func probe(t *testing.T, c *testcluster.Cluster, words string) string {
	path := filepath.Join(c.Dir, "my tools", "probe")
	testenv.WriteFile(t, path, "#!/bin/sh\nprintf '%s\\n' \"$(printf '<%s>' $(uname -n) "+words+")\"\n", 0o755)
	return path
}

// The test runs as root, as a container does, with nothing set to let Open MPI do so.
func TestWrapperCarriesArgumentsAndEnvironmentToEveryHost(t *testing.T) {
	t.Parallel()
	eachMPI(t, func(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI, _ string) {
		program := probe(t, c, `"$NCCL_IB_HCA" "$NCCL_HOSTID" "$MINE" "$NEW" "${LD_LIBRARY_PATH##*:}" $(nproc) "$@"`)
		cmd := wrapper(t, c, mpi, append([]string{
			"--hosts", "node1,node2,node3", "--per-host=1", "--program", program, "--env", "MINE", "--env", "NEW=x y", "--",
		}, awkwardArguments...)...)
		libraries := "LD_LIBRARY_PATH=/lib"
		if last := cmd.Env[len(cmd.Env)-1]; strings.HasPrefix(last, "LD_LIBRARY_PATH=") { // Open MPI 5 has its own
			libraries = last
		}
		got := output(t, withEnv(cmd, libraries+":/my libs", "NCCL_IB_HCA==mlx5_0, mlx5_1", "NCCL_HOSTID=same", "MINE=a;b", "OMPI_ALLOW_RUN_AS_ROOT="))

		allCores := strings.TrimSpace(output(t, c.Head.Command("nproc")))
		var want []string
		for _, host := range c.Names() {
			want = append(want, fmt.Sprintf("<%s><=mlx5_0, mlx5_1><><a;b><x y></my libs><%s><%s>", host, allCores, strings.Join(awkwardArguments, "><")))
		}
		if diff := cmp.Diff(want, sortedLines(got)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestWrapperOnALoginNodeAsksAComputeHostForItsGPUs(t *testing.T) {
	t.Parallel()
	eachMPI(t, func(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI, build string) {
		c.Install("nvidia-smi", strings.Replace(fakeNvidiaSMI, "\n", "\n[ $(uname -n) != head ] || exit 9\nGPUS=2\n", 1))
		got := output(t, wrapper(t, c, mpi, "--hosts", "node1,node3", "--program", probe(t, c, "")))
		if diff := cmp.Diff([]string{"<node1>", "<node1>", "<node3>", "<node3>"}, sortedLines(got)); diff != "" {
			t.Error(diff)
		}
		if build == "openmpi" { // MPICH's launcher waits out the minute
			wantRefusal(t, wrapper(t, c, mpi, "--hosts", "absent", "--program", "true"), 1, "could not start a process on absent")
		}
	})
}
