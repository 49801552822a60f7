package examples

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/tools/kernelbuild"
)

// programs is where the GPU suite packed the examples. In a checkout they are built.
func programs(t *testing.T) string {
	if packed := os.Getenv("NCCLRUN_EXAMPLES"); packed != "" {
		return packed
	}
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-tags", "mpi", "-o", dir, "./...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

func TestTheKernelIsFresh(t *testing.T) {
	t.Chdir("custom-kernel")
	if err := kernelbuild.CheckFresh("main.go"); err != nil {
		t.Error(err)
	}
}

func TestExamples(t *testing.T) {
	testenv.NeedGPU(t)
	library, err := collectives.Load("")
	if err != nil {
		t.Fatal(err)
	}
	gpus, err := gpu.Count()
	if err != nil {
		t.Fatal(err)
	}
	perRank := [][]string{{"rank 0 of 1: sums from 1 to 1"}, {"rank 0 of 2: sums from 3 to 3", "rank 1 of 2: sums from 3 to 3"}}[min(gpus, 2)-1]
	dir := programs(t)
	for _, example := range []struct {
		command   string
		processes int // 0 for no launcher
		ranks     int
		want      []string
	}{
		{"one-per-rank", len(perRank), len(perRank), perRank},
		{"two-per-rank", 2, 4, []string{"rank 0: [0 1 2 3]", "rank 1: [0 1 2 3]", "rank 2: [0 1 2 3]", "rank 3: [0 1 2 3]"}},
		{fmt.Sprint("one-process 0 ", 1%gpus), 0, 2, []string{"rank 0 sent 100 and received 101", "rank 1 sent 101 and received 100"}},
		{"split", 3, 3, []string{
			"rank 0 is 0 of 2 in its half, whose sum is 2", "rank 1 is 0 of 1 in its half, whose sum is 1", "rank 2 is 1 of 2 in its half, whose sum is 2"}},
		{"windows", 2, 2, []string{"rank 0 received 11, and the sum is 21", "rank 1 received 10, and the sum is 21"}},
		{"custom-kernel", 2, 2, []string{"rank 0 read 11", "rank 1 read 10"}},
	} {
		args := strings.Fields(example.command)
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			if library.Version < 23000 && (example.ranks > gpus || args[0] == "windows" || args[0] == "custom-kernel") {
				t.Skipf("with %d GPUs this needs NCCL 2.30", gpus)
			}
			args[0] = filepath.Join(dir, args[0])
			if example.processes > 0 {
				args = append([]string{"mpirun", "--oversubscribe", "--bind-to", "none", "-np", fmt.Sprint(example.processes)}, args...)
			}
			got := slices.DeleteFunc(strings.Split(run(t, args), "\n"), func(line string) bool { return !strings.HasPrefix(line, "rank ") })
			if slices.Sort(got); !slices.Equal(got, example.want) {
				t.Errorf("got %q, want %q", got, example.want)
			}
		})
	}
}

func run(t *testing.T, args []string) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	// Launchers that start at the same moment race for one session folder.
	cmd.Env = append(os.Environ(), "NCCL_MULTI_RANK_GPU_ENABLE=1", "NCCL_MAX_CTAS=8", "NCCL_SOCKET_IFNAME=lo", "TMPDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return string(out)
}
