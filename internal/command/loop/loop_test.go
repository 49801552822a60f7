package loop

import (
	"context"
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/tools/kernelbuild"
)

func TestTheKernelsAreFresh(t *testing.T) {
	if err := kernelbuild.CheckFresh("solver.go"); err != nil {
		t.Error(err)
	}
}

// plainly runs every step on every element. At step stale, if there is one, the first total is not renewed.
func plainly(ranks, rows, columns, steps, stale int) (x [][]uint32, totals []uint32) {
	x, totals = make([][]uint32, ranks), make([]uint32, rows)
	for rank := range x {
		for i := range rows * columns {
			x[rank] = append(x[rank], start(rank, i/columns, i%columns))
		}
	}
	for step := range steps {
		sums := make([]uint32, rows)
		for _, own := range x {
			for i := range own {
				own[i] = multiplier*own[i] + 2*totals[i/columns] + 1
				sums[i/columns] += own[i]
			}
		}
		if step == stale {
			sums[0] = totals[0]
		}
		totals = sums
	}
	return x, totals
}

func TestTheReferenceIsThePlainLoop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks, rows, columns := rapid.IntRange(1, 5).Draw(t, "ranks"), rapid.IntRange(1, 4).Draw(t, "rows"), rapid.IntRange(1, 40).Draw(t, "columns")
		steps := rapid.IntRange(2, 200).Draw(t, "steps")
		r := newReference(ranks, columns, steps)
		if x, totals := plainly(ranks, rows, columns, steps, -1); r.countWrong(ranks-1, x[ranks-1], totals) != 0 {
			t.Fatal("a right result is called wrong")
		}
		if x, totals := plainly(ranks, rows, columns, steps, rapid.IntRange(1, steps-1).Draw(t, "stale")); r.countWrong(0, x[0], totals) == 0 {
			t.Fatal("one stale total went unseen")
		}
	})
}

func TestASpinningKernelGivesUp(t *testing.T) {
	testenv.NeedGPU(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dev, err := gpu.Open(0)
	must(err)
	defer dev.Close()
	comms, err := collectives.Config{}.InitAll(t.Context(), []*gpu.Device{dev})
	must(err)
	defer comms[0].Close()
	for _, columns := range []int{1, 1 << 20} { // without and with a sync of the grid
		stream, err := dev.NewStream()
		must(err)
		s, err := newSolver(comms[0], stream, 64, columns)
		must(err)
		must(s.openInboxes(t.Context()))
		// A second rank has an inbox, and never writes.
		inbox, err := gpu.Alloc[uint64](dev, 2*2*64)
		must(err)
		table, err := gpu.Alloc[uint64](dev, 2)
		must(err)
		at, _ := inbox.Pointer()
		must(errors.Join(inbox.Zero(stream), table.Write(stream, []uint64{uint64(at), uint64(at)})))
		s.exchanger.inboxes, _ = table.Pointer()
		s.exchanger.ranks = 2
		must(s.persist(1000))
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		err = s.wait(ctx)
		cancel()
		if done, _ := stream.Done(); !errors.Is(err, context.DeadlineExceeded) || !done {
			t.Errorf("%d columns: %v; done: %v", columns, err, done)
		}
	}
}
