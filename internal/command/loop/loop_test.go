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

const noStaleStep = -1

// simulate runs every step on every element, and gives each rank's matrix and the rows' totals.
// At staleStep the first row's total keeps its old value, as if an exchange had been missed.
func simulate(ranks int, options Options, staleStep int) (x [][]uint32, totals []uint32) {
	columns := options.Columns
	x = make([][]uint32, ranks)
	for rank := range x {
		for i := range options.Rows * columns {
			x[rank] = append(x[rank], firstValue(rank, i/columns, i%columns))
		}
	}

	totals = make([]uint32, options.Rows)
	for step := range options.Steps {
		sums := make([]uint32, options.Rows)
		for _, matrix := range x {
			for i := range matrix {
				matrix[i] = multiplier*matrix[i] + 2*totals[i/columns] + 1
				sums[i/columns] += matrix[i]
			}
		}
		if step == staleStep {
			sums[0] = totals[0]
		}
		totals = sums
	}
	return x, totals
}

func TestTheReferenceIsThePlainLoop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := rapid.IntRange(1, 5).Draw(t, "ranks")
		options := Options{
			Rows:    rapid.IntRange(1, 4).Draw(t, "rows"),
			Columns: rapid.IntRange(1, 40).Draw(t, "columns"),
			Steps:   rapid.IntRange(2, 200).Draw(t, "steps"),
		}
		r := newReference(ranks, options.Columns, options.Steps)

		x, totals := simulate(ranks, options, noStaleStep)
		if wrong := r.countWrong(ranks-1, x[ranks-1], totals); wrong != 0 {
			t.Fatalf("%d values of a right result are called wrong", wrong)
		}

		x, totals = simulate(ranks, options, rapid.IntRange(1, options.Steps-1).Draw(t, "stale step"))
		if r.countWrong(0, x[0], totals) == 0 {
			t.Fatal("one stale total went unseen")
		}
	})
}

// addSilentPeer makes a lone solver's persistent kernel wait for a second rank, which never writes.
func addSilentPeer(t *testing.T, s *solver) {
	t.Helper()
	const ranks = 2
	dev := s.comm.Device()
	inbox, inboxAddress, err := allocate[uint64](dev, 2*ranks*int(s.problem.rows))
	testenv.Must(t, err)
	table, tableAddress, err := allocate[uint64](dev, ranks)
	testenv.Must(t, err)

	testenv.Must(t, inbox.Zero(s.stream))
	testenv.Must(t, table.Write(s.stream, []uint64{uint64(inboxAddress), uint64(inboxAddress)}))
	s.exchange.inboxes = tableAddress
	s.exchange.ranks = ranks
}

func TestASpinningKernelGivesUp(t *testing.T) {
	testenv.NeedGPU(t)
	dev, err := gpu.Open(0)
	testenv.Must(t, err)
	defer dev.Close()
	comms, err := collectives.Config{}.InitAll(t.Context(), []*gpu.Device{dev})
	testenv.Must(t, err)
	defer comms[0].Close()

	// The kernel syncs its grid only where the rows are long enough to be cut up.
	for _, columns := range []int{1, 1 << 20} {
		stream, err := dev.NewStream()
		testenv.Must(t, err)
		s, err := newSolver(comms[0], stream, 64, columns)
		testenv.Must(t, err)
		testenv.Must(t, s.openInboxes(t.Context()))
		addSilentPeer(t, s)
		testenv.Must(t, s.launchPersistent(1000))

		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		err = s.wait(ctx)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%d columns: the wait gave %v, want the deadline's error", columns, err)
		}
		if done, err := stream.Done(); !done {
			t.Errorf("%d columns: the stream is not done after the wait (error: %v)", columns, err)
		}
	}
}
