package collectives_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// standInOperation is a collective on three ranks, where the root is rank 1. Element i of rank r's input is 10*r+i+1.
type standInOperation struct {
	inputs int
	want   [3][]int32 // A rank with no output gives the zero buffer.
	queue  func(c *collectives.Comm, send, recv gpu.Buffer[int32], s *gpu.Stream) error
}

func standInOperations() map[string]standInOperation {
	type comm = *collectives.Comm
	type buffer = gpu.Buffer[int32]
	const root = 1
	return map[string]standInOperation{
		"AllReduce": {
			inputs: 2, want: [3][]int32{{33, 36}, {33, 36}, {33, 36}},
			queue: func(c comm, send, recv buffer, s *gpu.Stream) error {
				return collectives.AllReduce(c, send, recv, collectives.Sum, s)
			},
		},
		"Reduce": {
			inputs: 2, want: [3][]int32{root: {21, 22}},
			queue: func(c comm, send, recv buffer, s *gpu.Stream) error {
				return collectives.Reduce(c, send, recv, collectives.Max, root, s)
			},
		},
		"ReduceScatter": {
			inputs: 3, want: [3][]int32{{11}, {12}, {13}},
			queue: func(c comm, send, recv buffer, s *gpu.Stream) error {
				return collectives.ReduceScatter(c, send, recv, collectives.Avg, s)
			},
		},
		"Broadcast": {
			inputs: 2, want: [3][]int32{{11, 12}, {11, 12}, {11, 12}},
			queue: func(c comm, send, recv buffer, s *gpu.Stream) error {
				return collectives.Broadcast(c, send, recv, root, s)
			},
		},
		"AllGather": {
			inputs: 1, want: [3][]int32{{1, 11, 21}, {1, 11, 21}, {1, 11, 21}},
			queue: collectives.AllGather[buffer],
		},
		"Gather": {
			inputs: 2, want: [3][]int32{root: {1, 2, 11, 12, 21, 22}},
			queue: func(c comm, send, recv buffer, s *gpu.Stream) error {
				return collectives.Gather(c, send, recv, root, s)
			},
		},
		"Scatter": {
			inputs: 6, want: [3][]int32{{11, 12}, {13, 14}, {15, 16}},
			queue: func(c comm, send, recv buffer, s *gpu.Stream) error {
				return collectives.Scatter(c, send, recv, root, s)
			},
		},
		"AllToAll": {
			inputs: 3, want: [3][]int32{{1, 11, 21}, {2, 12, 22}, {3, 13, 23}},
			queue: collectives.AllToAll[buffer],
		},
		// Each rank sends r elements to rank r, which stores the pieces in reverse order.
		"AllToAllV": {
			inputs: 3, want: [3][]int32{{-1}, {21, 11, 1}, {22, 23, 12, 13, 2, 3}},
			queue: func(c comm, send, recv buffer, s *gpu.Stream) error {
				n := c.Rank()
				return collectives.AllToAllV(c, send, []int{0, 1, 2}, nil, recv, []int{n, n, n}, []int{2 * n, n, 0}, s)
			},
		},
		"Recv and Send in a ring": {
			inputs: 1, want: [3][]int32{{21}, {1}, {11}},
			queue: func(c comm, send, recv buffer, s *gpu.Stream) error {
				next, previous := (c.Rank()+1)%3, (c.Rank()+2)%3
				return errors.Join(collectives.Recv(c, recv, previous, s), collectives.Send(c, send, next, s))
			},
		},
	}
}

// check queues the operation for all ranks in one group.
func (o standInOperation) check(t *testing.T, name string, ranks []standInRank) {
	var sends, recvs [3]gpu.Buffer[int32]
	for rank, r := range ranks {
		var input []int32
		for i := range o.inputs {
			input = append(input, int32(10*rank+i+1))
		}
		sends[rank] = r.buffer(input...)
		if o.want[rank] != nil {
			recvs[rank] = r.buffer(slices.Repeat([]int32{-1}, len(o.want[rank]))...)
		}
	}

	standin.WantOK(t, collectives.Group(t.Context(), func() (err error) {
		for rank, r := range ranks {
			err = errors.Join(err, o.queue(r.Comm, sends[rank], recvs[rank], r.stream))
		}
		return err
	}))
	for rank, r := range ranks {
		standin.WantOK(t, r.Wait(t.Context(), r.stream))
		if o.want[rank] != nil {
			r.wantHolds(fmt.Sprint(name, " on rank ", rank), recvs[rank], o.want[rank]...)
		}
	}
}

// The older release has no all-to-all, gather or scatter, so the package makes them of sends and receives.
func TestStandInEveryOperationGivesTheRightResult(t *testing.T) {
	t.Parallel()
	for _, release := range []int{21805, 23203} {
		t.Run(fmt.Sprint(release), func(t *testing.T) {
			standInBothModes(t, standInWith(release), func(t *testing.T, _ *standin.Host, config collectives.Config) {
				ranks := standInRanks(t, config, 3)
				for name, operation := range standInOperations() {
					operation.check(t, name, ranks)
				}
			})
		})
	}
}

func TestStandInEachRankScalesItsOwnInput(t *testing.T) {
	standInBothModes(t, standin.EightGPUs(), func(t *testing.T, host *standin.Host, config collectives.Config) {
		standInEach(standInRanks(t, config, 2), func(r standInRank) {
			scale := collectives.PreMulSum[int32](10)
			if r.Rank() == 1 {
				scale = collectives.PreMulSumAt(r.buffer(100))
			}
			buffer := r.buffer(int32(r.Rank() + 1))
			standin.WantOK(t, collectives.AllReduce(r.Comm, buffer, buffer, scale, r.stream))
			r.wantHolds("the scaled sum", buffer, 210)
		})
		standin.WantEqual(t, "operators destroyed", len(host.Calls("ncclRedOpDestroy")), 2)
	})
}

func TestStandInAGraphRepeatsACollective(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		standInEach(standInRanks(t, collectives.Config{}, 2), func(r standInRank) {
			buffer := r.buffer(1)
			graph := standin.Must(r.stream.Capture(func() error {
				return collectives.AllReduce(r.Comm, buffer, buffer, collectives.Sum, r.stream)
			}))
			defer graph.Close()
			for range 3 {
				standin.WantOK(t, graph.Launch(r.stream))
			}
			r.wantHolds("three doublings", buffer, 8)
		})
	})
}

func TestStandInBadArgumentsNeverReachNCCL(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		ranks := standInRanks(t, collectives.Config{}, 2)
		c, s, other := ranks[0].Comm, ranks[0].stream, ranks[1]
		two, three, elsewhere := ranks[0].buffer(1, 2), ranks[0].buffer(1, 2, 3), other.buffer(1, 2)
		sum, ones := collectives.Sum, []int{1, 1}
		refused := func(err error, text string) {
			t.Helper()
			standin.WantError(t, err, collectives.ErrInvalid, text)
		}

		refused(collectives.AllReduce(c, elsewhere, two, sum, s), "buffer is on GPU 1, and the communicator on GPU 0")
		refused(collectives.AllReduce(c, two, two, sum, other.stream), "the stream is on GPU 1")
		refused(collectives.AllReduce(c, two, two, sum, nil), "a nil stream")
		refused(collectives.AllReduce(c, two, two, collectives.Builtin(9), s), "no such operator")
		refused(collectives.AllReduce(c, two, two, collectives.PreMulSum[float32](1), s), "a scalar of float")
		refused(collectives.AllReduce(c, two.View, two.As(gpu.Float32), sum, s), "and the receive buffer float")
		refused(collectives.AllGather(c, two, three, s), "has 3 elements where 4 are needed")
		refused(collectives.Send(c, two, 2, s), "there is no rank 2 among 2")
		refused(collectives.AllToAllV(c, two, []int{1}, nil, three, ones, nil, s), "has 1 counts for 2 ranks")
		refused(collectives.AllToAllV(c, two, ones, []int{0, 2}, three, ones, nil, s), "outside the send buffer of 2")
		refused(collectives.AllToAllV(c, two, ones, nil, three, ones, ones, s), "from ranks 0 and 1 overlap")
		refused(collectives.AllToAllV(c, two, ones, nil, two, ones, nil, s), "the send and receive buffers overlap")
		refused(collectives.AllToAllV(c, two, []int{2, 0}, nil, three, ones, nil, s), "sends 2 elements to itself")

		standin.WantOK(t, two.Close())
		standin.WantError(t, collectives.AllReduce(c, two, two, sum, s), collectives.ErrClosed)
		standin.WantEqual(t, "calls", len(host.Calls("ncclAllReduce", "ncclAllGather", "ncclSend", "ncclRecv")), 0)
	})
}

func TestStandInAnOldReleaseRefusesNewerFeatures(t *testing.T) {
	standin.Run(t, standInWith(21805), func(*standin.Host) {
		r, ctx := standInRanks(t, collectives.Config{}, 2)[0], t.Context()
		buffer := r.buffer(1)
		fp8 := buffer.As(gpu.Float8E4M3)
		_, _, teamErr := r.LSATeam()

		for _, c := range []struct {
			needs collectives.Version
			err   error
		}{
			{needs: 21900, err: standin.ErrorOf(collectives.Alloc[int32](r.Device(), 1))},
			{needs: 21900, err: standin.ErrorOf(r.Register(buffer))},
			{needs: 22300, err: standin.ErrorOf(collectives.Config{IDs: 2}.InitAll(ctx, standInDevices(t, 2)))},
			{needs: 22400, err: collectives.AllReduce(r.Comm, fp8, fp8, collectives.Sum, r.stream)},
			{needs: 22700, err: standin.ErrorOf(r.Shrink(ctx, []int{1}, collectives.WhenIdle))},
			{needs: 22700, err: standin.ErrorOf(r.RegisterWindow(ctx, buffer))},
			{needs: 22800, err: teamErr},
			{needs: 22900, err: collectives.Signal(r.Comm, collectives.Peer{Rank: 1}, r.stream)},
		} {
			standin.WantError(t, c.err, errors.ErrUnsupported, fmt.Sprintf("needs NCCL %v or later", c.needs))
			if refusal, ok := errors.AsType[*collectives.VersionError](c.err); !ok || refusal.Loaded != 21805 {
				t.Errorf("%v: got %#v, want a *VersionError with 21805 loaded", c.err, refusal)
			}
		}
	})
}
