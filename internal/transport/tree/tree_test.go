package tree

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

func ranksUpTo(size int) []int {
	ranks := make([]int, size)
	for rank := range ranks {
		ranks[rank] = rank
	}
	return ranks
}

// onAll runs work on every member at once, and gives the error of each.
func onAll(network *memory.Network, members []int, work func(tree *Tree) error) []error {
	errs := make([]error, len(members))
	var running sync.WaitGroup
	for place, rank := range members {
		running.Go(func() { errs[place] = work(New(network.Transport(rank), members, "test")) })
	}
	running.Wait()
	return errs
}

// expect gives err, or else an error if the values differ.
func expect(what string, err error, got, want any) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err == nil && diff != "" {
		return fmt.Errorf("%s differs (-want +got):\n%s", what, diff)
	}
	return err
}

func TestEveryExchangeGivesTheRightValues(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		const ranks = 40
		members := rapid.SliceOfNDistinct(rapid.IntRange(0, ranks-1), 1, ranks, rapid.ID).Draw(r, "members")
		root := rapid.IntRange(0, len(members)-1).Draw(r, "root")
		data := rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 200), len(members), len(members)).Draw(r, "data")
		sum := 0
		for _, rank := range members {
			sum += rank
		}

		ctx := t.Context()
		errs := onAll(memory.NewNetwork(ranks), members, func(tree *Tree) error {
			rank := members[tree.place]
			sums, maxima, word := []float64{float64(rank), 1}, []float64{float64(rank)}, []byte{byte(rank)}
			var wantGathered [][]byte
			if tree.place == 0 {
				wantGathered = data
			}
			gathered, gatherErr := tree.Gather(ctx, data[tree.place])
			all, allErr := tree.AllGather(ctx, data[tree.place])
			return errors.Join(
				expect("Gather", gatherErr, gathered, wantGathered),
				expect("AllGather", allErr, all, data),
				expect("the sum", tree.Reduce(ctx, transport.Sum, sums), sums,
					[]float64{float64(sum), float64(len(members))}),
				expect("the maximum", tree.Reduce(ctx, transport.Max, maxima), maxima,
					[]float64{float64(slices.Max(members))}),
				expect("Broadcast", tree.Broadcast(ctx, root, word), word, []byte{byte(members[root])}),
			)
		})
		if err := errors.Join(errs...); err != nil {
			r.Fatal(err)
		}
	})
}

func TestMessagesAreLinearInTotalAndLogarithmicForEachRank(t *testing.T) {
	const size = 1000
	network := memory.NewNetwork(size)
	errs := onAll(network, ranksUpTo(size), func(tree *Tree) error {
		return tree.Reduce(t.Context(), transport.Sum, []float64{1})
	})
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	var total memory.Traffic
	for rank := range size {
		sent := network.Sent(rank)
		if sent.Messages > bits.Len(size) {
			t.Errorf("rank %d sent %d messages, want at most %d", rank, sent.Messages, bits.Len(size))
		}
		total.Messages += sent.Messages
		total.Bytes += sent.Bytes
	}
	if want := (memory.Traffic{Messages: 2 * (size - 1), Bytes: 2 * (size - 1) * floatBytes}); total != want {
		t.Errorf("the ranks sent %+v, want %+v", total, want)
	}
}

func TestABarrierWaitsForEveryMember(t *testing.T) {
	for absent := range 5 {
		network := memory.NewNetwork(5)
		network.CutOff(absent)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		for rank, err := range onAll(network, ranksUpTo(5), func(tree *Tree) error { return tree.Barrier(ctx) }) {
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("with rank %d absent, rank %d got %v, want the context's error", absent, rank, err)
			}
			namesOne := strings.HasPrefix(err.Error(), "waiting for rank")
			namesAbsent := strings.HasPrefix(err.Error(), fmt.Sprintf("waiting for rank %d:", absent))
			if rank != absent && namesOne && !namesAbsent {
				t.Errorf("with rank %d absent, rank %d names a healthy one: %v", absent, rank, err)
			}
		}
		cancel()
	}
}

func TestDifferentLengthsFailEveryMember(t *testing.T) {
	errs := onAll(memory.NewNetwork(7), ranksUpTo(7), func(tree *Tree) error {
		values := []float64{1}
		if tree.place == 5 {
			values = nil
		}
		return tree.Reduce(t.Context(), transport.Sum, values)
	})
	for rank, err := range errs {
		if !errors.Is(err, errDifferentLengths) {
			t.Errorf("rank %d got %v, want %v", rank, err, errDifferentLengths)
		}
	}
}

func TestALostPeerIsAnError(t *testing.T) {
	network := memory.NewNetwork(2)
	if err := network.Transport(1).Close(); err != nil {
		t.Fatal(err)
	}
	err := New(network.Transport(0), ranksUpTo(2), "test").Barrier(t.Context())
	if lost, ok := errors.AsType[*transport.LostError](err); !ok || lost.Rank != 1 {
		t.Errorf("got %v, want that rank 1 is lost", err)
	}
}
