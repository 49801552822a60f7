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

// programs gives the folder in which the GPU suite packed the examples. In a checkout it builds them.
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

// example is a run of one program, and the lines that it should print, in sorted order.
type example struct {
	program     string
	args        []string
	processes   int // 0 for no launcher
	ranks       int
	usesWindows bool
	want        []string
}

func examplesFor(gpus int) []example {
	onePerRank := []string{"rank 0 of 1: sums from 1 to 1"}
	if gpus > 1 {
		onePerRank = []string{"rank 0 of 2: sums from 3 to 3", "rank 1 of 2: sums from 3 to 3"}
	}

	return []example{
		{program: "one-per-rank", processes: len(onePerRank), ranks: len(onePerRank), want: onePerRank},
		{program: "two-per-rank", processes: 2, ranks: 4, want: []string{
			"rank 0: [0 1 2 3]",
			"rank 1: [0 1 2 3]",
			"rank 2: [0 1 2 3]",
			"rank 3: [0 1 2 3]",
		}},
		{program: "one-process", args: []string{"0", fmt.Sprint(1 % gpus)}, ranks: 2, want: []string{
			"rank 0 sent 100 and received 101",
			"rank 1 sent 101 and received 100",
		}},
		{program: "split", processes: 3, ranks: 3, want: []string{
			"rank 0 is 0 of 2 in its half, whose sum is 2",
			"rank 1 is 0 of 1 in its half, whose sum is 1",
			"rank 2 is 1 of 2 in its half, whose sum is 2",
		}},
		{program: "windows", processes: 2, ranks: 2, usesWindows: true, want: []string{
			"rank 0 received 11, and the sum is 21",
			"rank 1 received 10, and the sum is 21",
		}},
		{program: "custom-kernel", processes: 2, ranks: 2, usesWindows: true, want: []string{
			"rank 0 read 11",
			"rank 1 read 10",
		}},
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

	dir := programs(t)
	for _, e := range examplesFor(gpus) {
		t.Run(e.program, func(t *testing.T) {
			t.Parallel()
			if library.Version < 23000 && (e.ranks > gpus || e.usesWindows) {
				t.Skipf("with %d GPUs this needs NCCL 2.30", gpus)
			}

			var got []string
			for line := range strings.SplitSeq(e.run(t, dir), "\n") {
				if strings.HasPrefix(line, "rank ") {
					got = append(got, line)
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, e.want) {
				t.Errorf("got %q, want %q", got, e.want)
			}
		})
	}
}

// run runs the program, which is in dir, and gives its output.
func (e example) run(t *testing.T, dir string) string {
	var args []string
	if e.processes > 0 {
		args = []string{"mpirun", "--oversubscribe", "--bind-to", "none", "-np", fmt.Sprint(e.processes)}
	}
	args = append(args, filepath.Join(dir, e.program))
	args = append(args, e.args...)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // This lets mpirun end its ranks.
	cmd.WaitDelay = 5 * time.Second
	cmd.Env = append(os.Environ(),
		"NCCL_MULTI_RANK_GPU_ENABLE=1",
		"NCCL_MAX_CTAS=8",
		"NCCL_SOCKET_IFNAME=lo",
		"TMPDIR="+t.TempDir(), // Launchers that start at the same moment would race for one session folder.
	)

	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return string(out)
}
