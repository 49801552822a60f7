package launch

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// eachMPI runs a test under every launcher, on a cluster of three hosts.
func eachMPI(t *testing.T, test func(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI)) {
	for name, find := range map[string]func(testing.TB) testcluster.MPI{
		"openmpi":  testcluster.OpenMPI,
		"openmpi5": testcluster.OpenMPI5,
		"mpich":    testcluster.MPICH,
	} {
		t.Run(name, func(t *testing.T) {
			mpi := find(t)
			test(t, testcluster.New(t, 3), mpi)
		})
	}
}

// wrapper prepares the wrapper to run on the cluster's head.
func wrapper(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI, args ...string) *exec.Cmd {
	cmd := c.Head.Command(append([]string{wrapperPath(t)}, args...)...)
	cmd.Env = append(cmd.Env, c.WrapperEnv(mpi)...)
	return cmd
}

// writeProbe writes a program for one job to run in place of ncclrun, and returns its path, which has a space in it.
// The program prints one line: its host's name and then the given shell words, each in angle brackets.
func writeProbe(t *testing.T, c *testcluster.Cluster, words string) string {
	path := filepath.Join(c.Dir, "my tools", "probe")
	// The line is printed in one piece, so that the launcher cannot mix it with another rank's.
	script := `#!/bin/sh -e` + c.WaitForAllRanks() + `
		line=$(printf '<%s>' $(uname -n) ` + words + `)
		printf '%s\n' "$line"`
	testenv.WriteFile(t, path, script, 0o755)
	return path
}

// The test runs as root, as a container does, with nothing set to let Open MPI do so.
func TestWrapperCarriesArgumentsAndEnvironmentToEveryHost(t *testing.T) {
	t.Parallel()
	eachMPI(t, func(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI) {
		probe := writeProbe(t, c, `"$NCCL_IB_HCA" "$NCCL_HOSTID" "$MINE" "$NEW" "${LD_LIBRARY_PATH##*:}" $(nproc) "$@"`)
		options := []string{
			"--hosts", "node1,node2,node3", "--per-host=1", "--program", probe,
			"--env", "MINE", "--env", "NEW=x y", "--",
		}
		cmd := wrapper(t, c, mpi, append(options, awkwardArguments()...)...)

		// Open MPI 5 has a library path of its own, which must stay in front.
		libraries := "LD_LIBRARY_PATH=/lib"
		if last := cmd.Env[len(cmd.Env)-1]; strings.HasPrefix(last, "LD_LIBRARY_PATH=") {
			libraries = last
		}
		cmd.Env = append(cmd.Env,
			libraries+":/my libs",
			"NCCL_IB_HCA==mlx5_0, mlx5_1",
			"NCCL_HOSTID=same",
			"MINE=a;b",
			"OMPI_ALLOW_RUN_AS_ROOT=",
		)
		got := sortedLines(output(t, cmd))

		// NCCL_HOSTID must not reach the ranks, and no rank may be bound to only some of the cores.
		allCores := strings.TrimSpace(output(t, c.Head.Command("nproc")))
		arguments := strings.Join(awkwardArguments(), "><")
		var want []string
		for _, host := range c.Names() {
			line := fmt.Sprintf("<%s><=mlx5_0, mlx5_1><><a;b><x y></my libs><%s><%s>", host, allCores, arguments)
			want = append(want, line)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("what the ranks saw (-want +got):\n%s", diff)
		}
	})
}

func TestWrapperOnALoginNodeAsksAComputeHostForItsGPUs(t *testing.T) {
	t.Parallel()
	const twoGPUsExceptOnTheHead = `#!/bin/sh
		[ $(uname -n) != head ] || exit 9
		GPUS=2` + listGPUs
	eachMPI(t, func(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI) {
		c.Install("nvidia-smi", twoGPUsExceptOnTheHead)
		got := output(t, wrapper(t, c, mpi, "--hosts", "node1,node3", "--program", writeProbe(t, c, "")))
		want := []string{"<node1>", "<node1>", "<node3>", "<node3>"}
		if diff := cmp.Diff(want, sortedLines(got)); diff != "" {
			t.Errorf("the ranks' hosts (-want +got):\n%s", diff)
		}

		// For a host that it cannot reach, MPICH's launcher would wait until the wrapper's limit of a minute.
		if !strings.HasSuffix(mpi.Launcher, "mpich") {
			cmd := wrapper(t, c, mpi, "--hosts", "absent", "--program", "true")
			wantRefusal(t, cmd, 1, "could not start a process on absent")
		}
	})
}

// With this many ranks to start, Open MPI 5's launcher hangs now and then unless the probe waits for all of them.
func TestWrapperStartsARankForEachOfEightGPUs(t *testing.T) {
	t.Parallel()
	eachMPI(t, func(t *testing.T, c *testcluster.Cluster, mpi testcluster.MPI) {
		c.Install("nvidia-smi", "#!/bin/sh\nGPUS=8"+listGPUs)
		got := output(t, wrapper(t, c, mpi, "--hosts", "node1,node3", "--program", writeProbe(t, c, "")))
		want := slices.Concat(slices.Repeat([]string{"<node1>"}, 8), slices.Repeat([]string{"<node3>"}, 8))
		if diff := cmp.Diff(want, sortedLines(got)); diff != "" {
			t.Errorf("the ranks' hosts (-want +got):\n%s", diff)
		}
	})
}
