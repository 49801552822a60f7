package bootstrap_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// TestAWorldOfThree runs itself again under mpirun.
func TestAWorldOfThree(t *testing.T) {
	if bootstrap.Launched().Size == 0 {
		if bootstrap.Library() == "" {
			testenv.Missing(t, "a build with -tags mpi")
		}
		cmd := exec.Command("mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "3", os.Args[0], "-test.run=TestAWorldOfThree", "-test.timeout=1m")
		cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
		if out, err := cmd.CombinedOutput(); err != nil || strings.Count(string(out), "PASS") != 3 {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	ctx := t.Context()
	w, err := bootstrap.Init(ctx)
	if _, again := bootstrap.Init(ctx); err != nil || again == nil || w.Size() != 3 || w.LocalRank() != w.Rank() {
		t.Fatal(err, again)
	}
	w.Answer(func(_ int, question []byte) []byte { return fmt.Append(question, w.Rank()) })
	sum, most, word := []float64{float64(w.Rank())}, []float64{float64(w.Rank())}, []byte{byte(w.Rank())}
	all, err := w.AllGather(ctx, []byte(strings.Repeat("x", w.Rank())))
	if err := errors.Join(err, w.Sum(ctx, sum), w.Max(ctx, most), w.Broadcast(ctx, 1, word)); err != nil || fmt.Sprintf("%v %v %v %q", sum, most, word, all) != `[3] [2] [1] ["" "x" "xx"]` {
		t.Error(err, sum, most, word, all)
	}
	if w.Rank() != 1 { // which meanwhile is stuck in the barrier
		withoutRankOne(ctx, t, w)
	}
	if err := errors.Join(w.Barrier(ctx), w.Close(), w.Close()); err != nil || w.Barrier(ctx) == nil {
		t.Error(err)
	}
}

func withoutRankOne(ctx context.Context, t *testing.T, w *bootstrap.World) {
	if replies, err := w.RollCall(ctx, []int{1}, []byte("rank ")); err != nil || string(replies[1]) != "rank 1" {
		t.Error(replies, err)
	}
	everyone, _ := w.Group(w.Members(), 0)
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if err := everyone.Barrier(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
	ends, _ := w.Group([]int{2, 0}, 1)
	if all, err := ends.AllGather(ctx, []byte{byte(w.Rank())}); err != nil || !slices.Equal(slices.Concat(all...), []byte{2, 0}) {
		t.Error(all, err)
	}
}
