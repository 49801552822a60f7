package nccl_test

import (
	"context"
	"errors"
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// queueSum queues an all-reduce over the whole job, and returns its lane.
func (p standInProcess) queueSum(comm backend.Comm) (backend.Lane, error) {
	lane := comm.Lanes()[0]
	standin.WantOK(p.t, lane.Prepare(p.series(p.world, plan.AllReduce).At(standInCaseBytes)))
	return lane, lane.Enqueue(p.t.Context(), 0)
}

func TestStandInTeamsGetTheirOwnCommunicatorsBySplit(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		p := standInPlan(2)
		p.Comm.BySplit = true
		standInJob(t, 4, p, func(process standInProcess) {
			parity := process.world.Rank() % 2
			team := standin.Must(process.world.Group([]int{parity + 2, parity}, 0))
			comm := process.connect(team)
			process.verify(comm, team, process.series(team, plan.AllGather))
			standin.WantOK(t, comm.Close(t.Context()))
		})
		standin.WantEqual(t, "splits", len(host.Calls("ncclCommSplit")), 8)
	})
}

// The other thread's init can never finish, so Connect returns only if the failure cancels it.
func TestStandInOneFailedInitEndsTheOthers(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		host.Inject(standin.Fault{Call: "ncclCommInitRankConfig", Rank: new(1), Code: collectives.CodeSystemError})
		p := standInPlan(1)
		p.Devices.Threads = 2
		p.Comm.ParallelInit = true
		p.Comm.NonBlocking = true
		standInJob(t, 1, p, func(process standInProcess) {
			_, err := process.Connect(t.Context(), process.world, p.Comm)
			standin.WantError(t, err, exit.ErrNCCL, "making a communicator: ncclCommInitRankConfig: stand-in error 2")
		})
	})
}

func TestStandInAFailedOperationIsAnErrorOfNCCL(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		standInOnComm(t, 1, standInPlan(1), func(process standInProcess, comm backend.Comm) {
			host.Inject(standin.Fault{Call: "ncclAllReduce", Nth: 1, Code: collectives.CodeInternalError})
			_, err := process.queueSum(comm)
			failed, _ := errors.AsType[*collectives.Error](err)
			standin.WantEqual(t, "the error", failed, &collectives.Error{
				Call: "ncclAllReduce", Code: 3, Text: "stand-in error 3", Detail: "a fault fired in ncclAllReduce",
			})
			process.verifySum(comm, process.world)
		})
	})
}

// The stand-in fails the test if a communicator ends before a graph that uses it, since NCCL would hang.
func TestStandInAbortEndsAStalledGraph(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		standInJob(t, 1, standInPlan(2), func(process standInProcess) {
			host.Inject(standin.Fault{Call: "ncclAllReduce", GPU: new(1), Effect: standin.Stall})
			comm := process.connect(process.world)
			lane := comm.Lanes()[0]
			standin.WantOK(t, lane.Prepare(process.series(process.world, plan.AllReduce).At(standInCaseBytes)))
			graph := standin.Must(lane.Capture(func() error { return lane.Enqueue(t.Context(), 0) }))
			standin.WantOK(t, graph.Launch())
			standin.WantError(t, lane.Wait(standin.Briefly(t)), context.DeadlineExceeded)
			standin.WantOK(t, errors.Join(comm.Abort(), comm.Close(t.Context())))

			host.ClearFaults()
			next := process.connect(process.world)
			process.verifySum(next, process.world)
			standin.WantOK(t, next.Close(t.Context()))
		})
	})
}

func TestStandInAFailedFinalizeAbortsTheCommunicator(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		host.Inject(standin.Fault{Call: "ncclCommFinalize", Code: collectives.CodeRemoteError})
		standInJob(t, 1, standInPlan(2), func(process standInProcess) {
			err := process.connect(process.world).Close(t.Context())
			standin.WantError(t, err, exit.ErrNCCL, "closing the communicator: ncclCommFinalize")
		})
		standin.WantEqual(t, "aborts", len(host.Calls("ncclCommAbort")), 2)
	})
}

func TestStandInSurvivorsGoOnWithoutAStuckProcess(t *testing.T) {
	for name, c := range map[string]struct {
		release, wantShrinks int
		lostPeer             bool
	}{
		"by NCCL's shrink":          {release: 23203, wantShrinks: 4},
		"afresh on an old release":  {release: 22605},
		"afresh after a peer error": {release: 23203, lostPeer: true},
	} {
		t.Run(name, func(t *testing.T) {
			standin.Run(t, standInWith(c.release), func(host *standin.Host) {
				if c.lostPeer {
					host.Inject(standin.Fault{
						Call: "ncclAllReduce", GPU: new(4), Nth: 1,
						Effect: standin.FailLater, Code: collectives.CodeRemoteError,
					})
				}
				p := standInPlan(2)
				p.Comm.NonBlocking = true
				standInJob(t, 3, p, standInLoseProcessOne)
				standin.WantEqual(t, "shrinks", len(host.Calls("ncclCommShrink")), c.wantShrinks)
			})
		})
	}
}

// standInLoseProcessOne has processes 0 and 2 wait in vain for process 1, and then go on without it.
func standInLoseProcessOne(process standInProcess) {
	t := process.t
	comm := process.connect(process.world)
	if process.world.Rank() != 1 {
		lane, err := process.queueSum(comm)
		standin.WantError(t, errors.Join(err, lane.Wait(standin.Briefly(t))), nil)

		survivors := standin.Must(process.world.Group([]int{0, 2}, 0))
		comm = standin.Must(comm.Shrink(t.Context(), survivors))
		process.verifySum(comm, survivors)
	}
	standin.WantOK(t, comm.Abort())
}
