package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

var errNothingToRun = exit.Errorf(exit.Unsupported, "none of the chosen collectives can be run and verified on these ranks: choose others, or raise -e")

// recoverFrom gives the soak a new communicator, over the same ranks or over those that are not stuck.
func (s *soak) recoverFrom(cause error) error {
	if errors.Is(cause, errNothingToRun) {
		return cause
	}
	s.faults++
	members := s.team.Members()
	there := s.awaitOthers(members)
	if len(there) < len(members) && s.OnFault == Restart {
		select {} // a restart needs every rank, so this is a hang, which the watchdog reports
	}
	team, err := s.Job.World.Group(there, s.faults)
	if err != nil {
		return err
	}
	// Others may go on waiting for the stuck a while yet, and that is no hang.
	ctx, cancel := context.WithTimeout(context.Background(), s.Job.Timeout()*3/4+2*time.Second)
	defer cancel()
	defer s.keepAlive(ctx)()
	if len(there) < len(members) {
		err = s.shrink(ctx, team, members)
	} else {
		err = s.restart(ctx, team, cause)
	}
	// A rank may have finished a step that the others gave up on, and these decide what comes next.
	counts := []float64{float64(s.passes), float64(s.ledger.Wrong)}
	if err == nil {
		err = team.Max(ctx, counts)
	}
	if err != nil {
		return fmt.Errorf("recovering from %q: %w", cause.Error(), err)
	}
	s.team, s.passes, s.ledger.Wrong = team, int(counts[0]), int64(counts[1])
	s.ledger.Recoveries++
	return nil
}

// awaitOthers lists the members that come to the recovery. One that had just finished a step when this one gave up
// takes a whole patience longer.
func (s *soak) awaitOthers(members []int) (there []int) {
	s.Job.Rejoin(job.Recovering)
	for deadline := time.Now().Add(s.Job.Timeout() / 2); ; time.Sleep(50 * time.Millisecond) {
		last := time.Now().After(deadline)
		if s.OnFault == Shrink {
			s.Job.Tick()
		}
		if there = s.Job.InPhase(members, job.Recovering); len(there) == len(members) || last {
			return there
		}
	}
}

func (s *soak) keepAlive(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			s.Job.Tick()
		}
	}()
	return stop
}

// giveUpIfSpent ends the job once a fault has been recorded that is one too many.
func (s *soak) giveUpIfSpent() {
	if s.faults > s.MaxRecoveries {
		s.Job.Note(fmt.Sprintf("The soak ended early: --max-recoveries is %d.", s.MaxRecoveries))
		s.publish()
		s.Job.Leave()
	}
}

func (s *soak) restart(ctx context.Context, team measure.Team, cause error) error {
	comm, failures, err := collectives.Restart(ctx, team, s.comm, s.Job.Explain(cause), func(ctx context.Context) (backend.Comm, error) {
		return s.Backend.Connect(ctx, team, s.Plan.Comm)
	})
	if len(failures) == 0 {
		return err
	}
	var culprits []result.Rank
	message, members := "every rank stood still", team.Members()
	for _, failure := range slices.Backward(failures) {
		if !strings.Contains(failure.Message, measure.NoProgress) {
			culprits, message = slices.Insert(culprits, 0, s.Ranks[members[failure.Process]]), failure.Message
		}
	}
	if len(culprits) > 0 {
		message = result.NameRanks(culprits) + " failed: " + message
	}
	s.record(Restart, result.Blame(culprits, Restart, "the communicator was restarted, as "+message))
	if s.comm = comm; err == nil {
		s.giveUpIfSpent()
	}
	return err
}

func (s *soak) shrink(ctx context.Context, team measure.Team, members []int) (err error) {
	there := team.Members()
	lists, err := team.AllGather(ctx, fmt.Append(nil, there))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(lists, func(list []byte) bool { return !slices.Equal(list, lists[0]) }) {
		return errors.New("the ranks disagree on who is stuck")
	}
	var lost []int
	var culprits []result.Rank
	for _, member := range members {
		if _, stays := slices.BinarySearch(there, member); !stays {
			lost, culprits = append(lost, member), append(culprits, s.Ranks[member])
		}
	}
	s.Job.Exclude(lost)
	s.record(Shrink, result.Blame(culprits, Shrink, fmt.Sprintf("%s stood still, and the soak went on with the other %d", result.NameRanks(culprits), len(there))))
	s.giveUpIfSpent()
	s.comm, err = s.comm.Shrink(ctx, team)
	return err
}
