package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(text), "\n")))
}

func TestHostsAreDistinct(t *testing.T) {
	// If hosts shared their scratch folders, find would list the files that an earlier host left.
	const script = `
		uname -n
		cat /proc/sys/kernel/random/boot_id
		find /dev/shm "$TMPDIR" -mindepth 1
		touch /dev/shm/mine "$TMPDIR/mine"`
	seen := map[string]bool{}
	for _, c := range []*Cluster{New(t, 2), New(t, 2)} {
		for _, h := range c.Hosts {
			got := output(t, h.Command("sh", "-ec", script))
			if want := h.Name + "\n" + h.BootID() + "\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if seen[h.BootID()] {
				t.Errorf("%s has the boot id of another host, %s", h.Name, h.BootID())
			}
			seen[h.BootID()] = true
		}
	}
}

func TestLaunchersPlaceRanks(t *testing.T) {
	const script = `echo $OMPI_COMM_WORLD_RANK$PMI_RANK $(uname -n) "$WORDS"`
	launchers := map[string]func(testing.TB) MPI{"openmpi": OpenMPI, "openmpi5": OpenMPI5, "mpich": MPICH}
	for name, find := range launchers {
		for roundRobin, nodeOfEachRank := range map[bool]string{false: "111233", true: "123131"} {
			t.Run(name+"/"+nodeOfEachRank, func(t *testing.T) {
				var want []string
				for rank, node := range nodeOfEachRank {
					want = append(want, fmt.Sprintf("%d node%c a b", rank, node))
				}

				c := New(t, 3)
				job := Job{Slots: []int{3, 1, 2}, RoundRobin: roundRobin, Env: []string{"WORDS=a b"}}
				got := output(t, c.MPIRun(find(t), job, "sh", "-ec", c.WaitForAllRanks()+script))
				if diff := cmp.Diff(want, sortedLines(got)); diff != "" {
					t.Errorf("each rank's host and variable (-want +got):\n%s", diff)
				}
			})
		}
	}
}

func TestLinksCanBeShapedAndCut(t *testing.T) {
	c := New(t, 2)
	node1, node2 := c.Hosts[0], c.Hosts[1]
	// Nothing listens on node2, so if it is reached, it refuses the connection at once.
	reached := func(seconds string) bool {
		connect := node1.Command("env", "LC_ALL=C", "timeout", seconds, "bash", "-c", ": </dev/tcp/node2/9")
		out, err := connect.CombinedOutput()
		const failed, timedOut = 1, 124
		if code := connect.ProcessState.ExitCode(); code != failed && code != timedOut {
			t.Fatalf("connecting: got %v, want exit code %d or %d:\n%s", err, failed, timedOut, out)
		}
		return strings.Contains(string(out), "refused")
	}

	node2.Shape(50)
	if got := output(t, node2.Command("tc", "qdisc", "show")); !strings.Contains(got, "rate 50Mbit") {
		t.Errorf("want a rate of 50Mbit in: %s", got)
	}
	if !reached("30") {
		t.Error("the shaped host is not reached")
	}

	node2.Cut()
	if reached("1") {
		t.Error("reached a host that is cut off")
	}

	node2.Mend()
	if !reached("30") {
		t.Error("the mended host is not reached")
	}
}

func TestSlurmRunsTasksOnEveryNode(t *testing.T) {
	c := New(t, 2)
	c.StartSlurm(2)
	const script = "echo $(uname -n) $CUDA_VISIBLE_DEVICES"
	got := output(t, c.Head.Command("srun", "--nodes=2", "--gpus-per-node=2", "sh", "-c", script))
	if diff := cmp.Diff([]string{"node1 0,1", "node2 0,1"}, sortedLines(got)); diff != "" {
		t.Errorf("each task's host and GPUs (-want +got):\n%s", diff)
	}
}

// The test runs itself as a child, which starts a process on a host and is then killed, with no chance to clean up.
func TestNothingOutlivesAKilledTest(t *testing.T) {
	if os.Getenv("TESTCLUSTER_CHILD") != "" {
		startStrayProcessAndWait(t)
		return
	}
	c := New(t, 0) // This skips the test if the child could not make its cluster.

	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TESTCLUSTER_CHILD=1", "TMPDIR="+t.TempDir())
	stdout, err := child.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}

	var strayPID int
	_, scanErr := fmt.Fscan(stdout, &strayPID)
	_ = child.Process.Kill() // Wait tells whether this is what ended it.
	waitErr := child.Wait()
	if scanErr != nil {
		t.Fatalf("reading the stray process's id: %v", scanErr)
	}
	if child.ProcessState.Exited() {
		t.Fatalf("the child exited before it was killed: %v", waitErr)
	}

	c.await("the stray process to end", func() bool {
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", strayPID))
		return err != nil
	})
}

// startStrayProcessAndWait prints the id of a process that has left its session, and waits to be killed.
func startStrayProcessAndWait(t *testing.T) {
	c := New(t, 1)
	host := c.Hosts[0]
	output(t, host.Command("sh", "-c", "setsid sleep 600 >/dev/null 2>&1 &"))
	c.await("sleep", func() bool { return len(host.Processes("sleep")) == 1 })
	fmt.Println(host.Processes("sleep")[0])
	time.Sleep(time.Minute)
}
