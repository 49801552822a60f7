package host

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/transport"
)

var errGaveUp = errors.New("the test gave up")

// stall runs a case again and again on some members of a communicator, and cancels them once all stand still.
// It must be called in a synctest bubble.
func stall(t *testing.T, comms []backend.Comm, c plan.Case) {
	t.Helper()
	ctx, cancel := context.WithCancelCause(t.Context())
	var all sync.WaitGroup
	for _, comm := range comms {
		all.Go(func() {
			if err := repeat(ctx, comm, c, 1000); !errors.Is(err, errGaveUp) {
				t.Errorf("%s without a member gave %v; want the context's cause", c, err)
			}
		})
	}
	synctest.Wait()
	cancel(errGaveUp)
	all.Wait()
}

func TestASenderStaysWithinAWindowOfItsReceiver(t *testing.T) {
	for bytes, ahead := range map[int]int{8: windowBytes / minCostBytes, pieceBytes: windowBytes / pieceBytes} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, 2, bytes, nil)
			comms := c.mustConnect(t, 0, 1)
			next := floats(plan.Broadcast, 2, bytes)
			atStart := c.network.Sent(0).Messages
			total := 4 * ahead
			rootDone := make(chan error)
			go func() { rootDone <- repeat(t.Context(), comms[0], next, total) }()

			for read := range total {
				synctest.Wait()
				unread := c.network.Sent(0).Messages - atStart - read
				if unread > ahead || unread < min(ahead/2, total-read) {
					t.Errorf("after %d broadcasts of %d bytes, %d are unread; want half of %d to all of it",
						read, bytes, unread, ahead)
				}
				testenv.Must(t, repeat(t.Context(), comms[1], next, 1))
			}
			testenv.Must(t, <-rootDone)
			testenv.Must(t, closeAll(comms))
		})
	}
}

func TestSurvivorsShrinkPastAStuckRank(t *testing.T) {
	for _, collective := range plan.Standard() {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, 4, pieceBytes, nil)
			old := c.mustConnect(t, 0, 1, 2, 3)
			c.network.CutOff(1)
			stall(t, []backend.Comm{old[0], old[2], old[3]}, floats(collective, 4, pieceBytes))

			shrink := func(ctx context.Context, rank int, team *bootstrap.Group) (backend.Comm, error) {
				return old[rank].Shrink(ctx, team)
			}
			comms, err := c.withTeam([]int{0, 2, 3}, shrink)
			testenv.Must(t, err)
			testenv.Must(t, c.verify(comms, floats(plan.AllToAll, 3, pieceBytes), 0))
			testenv.Must(t, closeAll(comms))
		})
	}
}

func TestCommunicatorsNeverTakeEachOthersMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 3, 64, nil)
		c.mustConnect(t, 1, 2) // Rank 1 has now made more communicators than rank 0.
		next := floats(plan.Broadcast, 2, 64)

		// What this one sent stays in rank 1's mailbox while the others are made and used.
		cancelled := c.mustConnect(t, 0, 1)
		stall(t, cancelled[:1], next)
		first := c.mustConnect(t, 0, 1)
		second := c.mustConnect(t, 0, 1)

		testenv.Must(t, verifyOn(t.Context(), first[0].Lanes()[0], next, 0, 100))
		testenv.Must(t, c.verify(second, next, 0))
		testenv.Must(t, verifyOn(t.Context(), first[1].Lanes()[0], next, 0, 100))
	})
}

func TestAnOperationThatWasCancelledSpoilsItsCommunicator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 2, 64, nil)
		comms := c.mustConnect(t, 0, 1)
		next := floats(plan.Broadcast, 2, 64)
		stall(t, comms[:1], next)
		if err := repeat(t.Context(), comms[0], next, 1); !errors.Is(err, errGaveUp) {
			t.Errorf("the next operation gave %v; want the first one's error", err)
		}

		testenv.Must(t, comms[1].Abort())
		if err := repeat(t.Context(), comms[1], next, 1); !errors.Is(err, errCommClosed) {
			t.Errorf("an operation after Abort gave %v", err)
		}
		dataTag := comms[1].(*comm).carrier.(*messageCarrier).links.tag(0)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := c.network.Transport(1).Receive(ended, 0, dataTag); err == nil {
			t.Error("Abort left unread data in the mailbox")
		}
		testenv.Must(t, closeAll(comms))
	})
}

func TestConnectEndsWithItsContext(t *testing.T) {
	c := newCluster(t, 2, 64, nil)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errGaveUp)
	if _, err := c.backends[0].Connect(ctx, c.worlds[0], plan.Comm{}); !errors.Is(err, errGaveUp) {
		t.Errorf("connecting without a member gave %v; want the context's cause", err)
	}
}

func TestALostRankIsNamedByItsPlaceInTheWorld(t *testing.T) {
	for root, role := range []string{"sending", "receiving"} {
		c := newCluster(t, 3, 64, nil)
		comms := c.mustConnect(t, 0, 2)
		testenv.Must(t, c.network.Transport(2).Close())

		next := floats(plan.Broadcast, 2, 64)
		next.Root = root
		err := repeat(t.Context(), comms[0], next, 1)
		if lost, isLost := errors.AsType[*transport.LostError](err); !isLost || lost.Rank != 2 {
			t.Errorf("%s gave %v; want rank 2 lost", role, err)
		}
	}
}

func TestASenderMayLeaveBeforeItsDataIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 2, pieceBytes, nil)
		comms := c.mustConnect(t, 0, 1)
		next := floats(plan.Broadcast, 2, pieceBytes)
		testenv.Must(t, repeat(t.Context(), comms[0], next, windowBytes/pieceBytes))
		testenv.Must(t, c.network.Transport(0).Close())

		for range windowBytes / pieceBytes {
			testenv.Must(t, repeat(t.Context(), comms[1], next, 1))
			synctest.Wait() // A credit has failed by now, if one was due.
		}
	})
}

func TestMembersThatDisagreeOnASizeGetAnError(t *testing.T) {
	c := newCluster(t, 2, 64, nil)
	comms := c.mustConnect(t, 1, 0)
	testenv.Must(t, repeat(t.Context(), comms[0], floats(plan.Broadcast, 2, 64), 1))
	err := repeat(t.Context(), comms[1], floats(plan.Broadcast, 2, 32), 1)
	if err == nil || !strings.Contains(err.Error(), "rank 1 sent 64 bytes, but this rank expects 32") {
		t.Errorf("got %v", err)
	}
}
