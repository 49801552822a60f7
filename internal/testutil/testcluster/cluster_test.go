package testcluster

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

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
	seen := map[string]bool{}
	for _, c := range []*Cluster{New(t, 2), New(t, 2)} {
		for _, h := range c.Hosts {
			got := output(t, h.Command("sh", "-ec", `uname -n; cat /proc/sys/kernel/random/boot_id
				find /dev/shm "$TMPDIR" -mindepth 1; touch /dev/shm/mine "$TMPDIR/mine"`))
			if want := h.Name + "\n" + h.BootID() + "\n"; got != want || seen[h.BootID()] {
				t.Errorf("got %q, want %q and a boot id of its own", got, want)
			}
			seen[h.BootID()] = true
		}
	}
}

func TestLaunchersPlaceRanks(t *testing.T) {
	for name, find := range map[string]func(testing.TB) MPI{"openmpi": OpenMPI, "openmpi5": OpenMPI5, "mpich": MPICH} {
		for roundRobin, hosts := range map[bool]string{false: "111233", true: "123131"} {
			t.Run(fmt.Sprint(name, "/", hosts), func(t *testing.T) {
				job := Job{Slots: []int{3, 1, 2}, RoundRobin: roundRobin, Env: []string{"WORDS=a b"}}
				var want []string
				for rank, host := range hosts {
					want = append(want, fmt.Sprintf("%d node%c a b", rank, host))
				}
				c := New(t, 3)
				// Open MPI 5's mpirun can hang if some ranks end before all have started.
				got := output(t, c.MPIRun(find(t), job, "sh", "-c", `echo $OMPI_COMM_WORLD_RANK$PMI_RANK $(uname -n) "$WORDS"; sleep 1`))
				if diff := cmp.Diff(want, sortedLines(got)); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func TestLinksCanBeShapedAndCut(t *testing.T) {
	c := New(t, 2)
	// Nothing listens, so a host that is reached refuses at once.
	reached := func(wait string) bool {
		out, _ := c.Hosts[0].Command("env", "LC_ALL=C", "timeout", wait, "bash", "-c", ": </dev/tcp/node2/9").CombinedOutput()
		return strings.Contains(string(out), "refused")
	}
	c.Hosts[1].Shape(50)
	if got := output(t, c.Hosts[1].Command("tc", "qdisc", "show")); !strings.Contains(got, "rate 50Mbit") || !reached("30") {
		t.Errorf("the shaped host is not reached, or not shaped: %s", got)
	}
	if c.Hosts[1].Cut(); reached("1") {
		t.Error("reached a host that is cut off")
	}
	if c.Hosts[1].Mend(); !reached("30") {
		t.Error("the mended host is not reached")
	}
}

func TestSlurmRunsTasksOnEveryNode(t *testing.T) {
	c := New(t, 2)
	c.StartSlurm(2)
	got := output(t, c.Head.Command("srun", "--nodes=2", "--gpus-per-node=2", "sh", "-c", "echo $(uname -n) $CUDA_VISIBLE_DEVICES"))
	if diff := cmp.Diff([]string{"node1 0,1", "node2 0,1"}, sortedLines(got)); diff != "" {
		t.Error(diff)
	}
}

func TestNothingOutlivesAKilledTest(t *testing.T) {
	if os.Getenv("TESTCLUSTER_VICTIM") != "" {
		c := New(t, 1)
		output(t, c.Hosts[0].Command("sh", "-c", "setsid sleep 600 >/dev/null 2>&1 &"))
		c.await("sleep", func() bool { return len(c.Hosts[0].Processes("sleep")) == 1 })
		fmt.Println(c.Hosts[0].Processes("sleep")[0])
		time.Sleep(time.Minute)
	}
	New(t, 0) // skips where the victim would
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "TESTCLUSTER_VICTIM=1", "TMPDIR="+t.TempDir())
	stdout, err := victim.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	var pid int
	_, err = fmt.Fscan(bufio.NewReader(stdout), &pid)
	_ = victim.Process.Signal(syscall.SIGKILL)
	_ = victim.Wait()
	if err != nil {
		t.Fatal(err)
	}
	(&Cluster{t: t}).await("the stray process to end", func() bool {
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return err != nil
	})
}
