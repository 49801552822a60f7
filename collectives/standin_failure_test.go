package collectives_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

func TestStandInAFailedCallGivesNCCLsWords(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		r := standInRanks(t, collectives.Config{}, 1)[0]
		host.Inject(standin.Fault{Call: "ncclAllReduce", Nth: 1, Code: collectives.CodeInternalError})

		failed, _ := errors.AsType[*collectives.Error](r.queueSum())
		standin.WantEqual(t, "the error", failed, &collectives.Error{
			Call: "ncclAllReduce", Code: 3, Text: "stand-in error 3", Detail: "a fault fired in ncclAllReduce",
		})
		r.wantSum(5, 5)
	})
}

func TestStandInALostPeerEndsTheWaitOfAllRanks(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		ranks := standInRanks(t, collectives.Config{}, 2)
		host.Inject(standin.Fault{
			Call: "ncclAllReduce", Rank: new(1), Effect: standin.FailLater, Code: collectives.CodeRemoteError,
		})
		standInEach(ranks, func(r standInRank) { standin.WantOK(t, r.queueSum()) })

		comms := []*collectives.Comm{ranks[0].Comm, ranks[1].Comm}
		err := collectives.WaitAll(t.Context(), comms, []*gpu.Stream{ranks[0].stream, ranks[1].stream})
		standInWantCode(t, err, collectives.CodeRemoteError)
		standin.WantOK(t, ranks[0].Err())

		standin.WantOK(t, ranks[1].Close())
		standin.WantEqual(t, "aborts by Close", len(host.Calls("ncclCommAbort")), 1)
		standin.WantOK(t, ranks[0].Abort())
	})
}

func TestStandInACancelledWaitCanBeRepeated(t *testing.T) {
	standInBothModes(t, standin.EightGPUs(), func(t *testing.T, _ *standin.Host, config collectives.Config) {
		ranks := standInRanks(t, config, 2)
		early, buffer := ranks[0], ranks[0].buffer(1)
		standin.WantOK(t, collectives.AllReduce(early.Comm, buffer, buffer, collectives.Sum, early.stream))
		standin.WantError(t, early.Wait(standin.Briefly(t), early.stream), context.DeadlineExceeded)

		ranks[1].wantSum(2, 3)
		early.wantHolds("the early rank's sum", buffer, 3)
	})
}

func TestStandInAbortEndsAWaitAndTheWork(t *testing.T) {
	standInBothModes(t, standin.EightGPUs(), func(t *testing.T, _ *standin.Host, config collectives.Config) {
		r := standInRanks(t, config, 2)[0]
		standin.WantOK(t, r.queueSum())
		wait := standin.Start(func() error { return r.Wait(t.Context(), r.stream) })

		standin.WantOK(t, r.Abort())
		standin.WantError(t, wait(), collectives.ErrClosed)
		standin.WantOK(t, r.stream.Wait(t.Context()))
	})
}

func TestStandInAbortOfABlockedCallTakesEffectLater(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		r := standInRanks(t, collectives.Config{}, 1)[0]
		host.Inject(standin.Fault{Call: "ncclAllReduce", Effect: standin.Hang})
		queue := standin.Start(r.queueSum)
		host.AwaitFault("ncclAllReduce")

		standin.WantError(t, r.Abort(), nil, "cannot abort yet")
		standin.WantEqual(t, "aborts during the call", len(host.Calls("ncclCommAbort")), 0)
		host.ClearFaults()
		standin.WantOK(t, queue())
		host.AwaitCall("ncclCommAbort")
	})
}

func TestStandInALaunchGoesOnAfterItsGroupIsCancelled(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		r := standInRanks(t, collectives.Config{NonBlocking: true}, 1)[0]
		host.Inject(standin.Fault{Call: "ncclGroupEnd", Effect: standin.Stall})
		standin.WantError(t, collectives.Group(standin.Briefly(t), r.queueSum), context.DeadlineExceeded)
		standin.WantEqual(t, "busy", r.Busy(), true)
		standin.WantError(t, r.Wait(standin.Briefly(t), r.stream), context.DeadlineExceeded)

		// The stand-in fails the test if the next call comes before the launch has finished.
		host.ClearFaults()
		r.wantSum(4, 4)
		standin.WantEqual(t, "busy", r.Busy(), false)
	})
}

func TestStandInACancelledSplitLeavesOnlyAbort(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		r := standInRanks(t, collectives.Config{NonBlocking: true}, 2)[0]
		standin.WantError(t, standin.ErrorOf(r.Split(standin.Briefly(t), 0, 0, nil)), context.DeadlineExceeded)
		standin.WantError(t, r.queueSum(), collectives.ErrInvalid, "abort it, and make another")
		standin.WantOK(t, r.Close())
		standin.WantEqual(t, "aborts by Close", len(host.Calls("ncclCommAbort")), 1)
	})
}

func TestStandInGroupsInOppositeOrdersEndWithTheirContext(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		a, b := standInRanks(t, collectives.Config{}, 1)[0], standInRanks(t, collectives.Config{}, 1)[0]
		var holdingFirst sync.WaitGroup
		holdingFirst.Add(2)
		ctx, cancel := context.WithCancel(t.Context())
		inOrder := func(first, second standInRank) (wait func() error) {
			return standin.Start(func() error {
				return collectives.Group(ctx, func() error {
					err := first.queueSum()
					holdingFirst.Done()
					<-ctx.Done()
					return errors.Join(err, second.queueSum())
				})
			})
		}
		forward, backward := inOrder(a, b), inOrder(b, a)
		holdingFirst.Wait()
		cancel()

		// The group that gives up first frees its communicator, so the other may succeed.
		standin.WantError(t, errors.Join(forward(), backward()), context.Canceled)
		a.wantSum(1, 1)
		b.wantSum(2, 2)
	})
}

func TestStandInAnInnerGroupsContextEndsTheWaitForACommunicator(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		r := standInRanks(t, collectives.Config{}, 1)[0]
		nested := func() error {
			return collectives.Group(t.Context(), func() error {
				return collectives.Group(standin.Briefly(t), r.queueSum)
			})
		}
		standin.WantOK(t, collectives.Group(t.Context(), func() error {
			err := r.queueSum()
			standin.WantError(t, standin.Start(nested)(), context.DeadlineExceeded, "waiting for another goroutine")
			return err
		}))
	})
}

func TestStandInAGroupRefusesCallsThatWait(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		r, ctx := standInRanks(t, collectives.Config{}, 1)[0], t.Context()
		standin.WantOK(t, collectives.Group(ctx, func() error {
			for _, err := range []error{
				r.Wait(ctx, r.stream), r.Finalize(ctx), r.Close(), r.Abort(), standin.ErrorOf(r.Split(ctx, 0, 0, nil)),
				standin.ErrorOf(collectives.Config{}.InitAll(ctx, []*gpu.Device{r.Device()})),
			} {
				standin.WantError(t, err, collectives.ErrInvalid, "cannot be inside one")
			}
			return nil
		}))
		r.wantSum(1, 1)
	})
}

func TestStandInShrinkGoesOnWithoutAStuckRank(t *testing.T) {
	standInBothModes(t, standin.EightGPUs(), func(t *testing.T, _ *standin.Host, config collectives.Config) {
		ranks := standInRanks(t, config, 4)
		newRanks := make([]int, 4)
		standInEach([]standInRank{ranks[0], ranks[2], ranks[3]}, func(r standInRank) {
			standin.WantOK(t, r.queueSum())
			_, err := r.Shrink(t.Context(), []int{r.Rank()}, collectives.AbortWork)
			standin.WantError(t, err, collectives.ErrInvalid, "only on those that stay")

			next := standInAdopt(t, standin.Must(r.Shrink(t.Context(), []int{1, 1}, collectives.AbortWork)))
			standin.WantOK(t, errors.Join(r.Abort(), r.stream.Wait(t.Context())))
			newRanks[r.Rank()] = next.Rank()
			next.wantSum(int32(r.Rank()), 0+2+3)
		})
		standin.WantEqual(t, "new ranks by old", newRanks, []int{0, 0, 1, 2})
	})
}

func TestStandInRestartReplacesTheCommunicatorAfterOneFailure(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		devices := standInDevices(t, 3)
		host.Inject(standin.Fault{Call: "ncclAllReduce", Rank: new(2), Nth: 1, Code: collectives.CodeSystemError})
		standin.Processes(t, 3, func(world *bootstrap.World) {
			connect := func(ctx context.Context) (*collectives.Comm, error) {
				return collectives.Config{NonBlocking: true}.Connect(ctx, world, devices[world.Rank()])
			}
			r := standInAdopt(t, standin.Must(connect(t.Context())))
			next, failures, err := collectives.Restart(t.Context(), world, r.Comm, r.queueSum(), connect)
			standin.WantOK(t, err)
			standin.WantEqual(t, "failures", failures, []collectives.Failure{
				{Process: 2, Message: "ncclAllReduce: stand-in error 2: a fault fired in ncclAllReduce"},
			})
			standin.WantError(t, r.Err(), collectives.ErrClosed)
			standInAdopt(t, next).wantSum(1, 3)

			same, failures, err := collectives.Restart(t.Context(), world, next, nil, connect)
			standin.WantOK(t, err)
			standin.WantEqual(t, "failures of a good step", len(failures), 0)
			standin.WantEqual(t, "the communicator is kept", same == next, true)
		})
	})
}
