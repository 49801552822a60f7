package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// recoverFrom gives the soak a new communicator, over the same ranks or over those that are not stuck.
// Every process that is not stuck comes here, since one that did not fail stalls in waiting for one that did.
func (r *runner) recoverFrom(fault error) error {
	if errors.Is(fault, errNothingToRun) {
		return fault
	}
	r.faults++

	members := r.Job.Team().Members()
	present, err := r.awaitMembers()
	if len(present) < len(members) && r.OnFault == Restart {
		select {} // A restart needs every rank. So this is a hang, which the watchdog reports.
	}
	if err != nil {
		return fmt.Errorf("recovering from %q: %w", fault.Error(), err)
	}

	// Over TCP no launcher ends the ranks that are cut off, and both sides of the cut would go on and blame the other.
	if r.Job.Messages() != nil && !watchdog.IsMajority(present, members) {
		return exit.Errorf(exit.Timeout, "only %d of %d processes can be reached, too few to go on after: %w",
			len(present), len(members), fault)
	}

	// Other ranks may wait for the stuck ones a while longer. The watchdog must not take that for a hang.
	wait := r.Job.Timeout() * 3 / 4
	wait += job.ConnectAllowance(wait, len(present))
	ctx, cancel := context.WithTimeout(context.Background(), wait+2*time.Second)
	defer cancel()
	go r.tickUntilDone(ctx)

	if err := r.continueWith(ctx, members, present, fault); err != nil {
		return fmt.Errorf("recovering from %q: %w", fault.Error(), err)
	}
	r.stats.Recoveries++
	return nil
}

// awaitMembers lists the members that arrive at the recovery within half of the job's timeout. A member that had just
// finished a step when this one gave up needs a whole stall deadline, a quarter of the timeout, to give up in turn.
func (r *runner) awaitMembers() ([]int, error) {
	r.Job.EnterAligned(job.Recovering)
	if r.OnFault == Shrink { // The soak can go on without those that stay away, so this wait is no hang.
		waiting, done := context.WithCancel(context.Background())
		defer done()
		go r.tickUntilDone(waiting)
	}
	return r.Job.AwaitTeam(job.Recovering, r.Job.ExtendedTimeout()/2)
}

// tickUntilDone shows progress to the watchdog until ctx ends.
func (r *runner) tickUntilDone(ctx context.Context) {
	for ctx.Err() == nil {
		r.Job.Tick()
		time.Sleep(100 * time.Millisecond)
	}
}

// continueWith makes a team and a communicator of the members that are present.
// If those disagree on who is present, they never meet, and it fails when ctx ends.
func (r *runner) continueWith(ctx context.Context, members, present []int, fault error) error {
	team, err := r.Job.ContinueWith(ctx, present)
	if err != nil {
		return err
	}
	if len(present) < len(members) {
		err = r.shrink(ctx, team, members)
	} else {
		err = r.restart(ctx, team, fault)
	}
	if err != nil {
		return err
	}

	// A rank may have finished a step that the others gave up on, and these counts decide what each does next.
	counts := []float64{float64(r.passes), float64(r.stats.Wrong)}
	if err := team.Max(ctx, counts); err != nil {
		return err
	}
	r.passes = int(counts[0])
	r.stats.Wrong = int64(counts[1])
	return nil
}

// shrink blames those of the former members that are not in team, and shrinks the communicator to the others.
func (r *runner) shrink(ctx context.Context, team exchange.Team, formerMembers []int) error {
	survivors := team.Members()
	var culprits []result.Rank
	for _, member := range formerMembers {
		if _, survives := slices.BinarySearch(survivors, member); !survives {
			culprits = append(culprits, r.Ranks[member])
		}
	}
	message := fmt.Sprintf("%s stood still, and the soak went on with the other %d",
		result.NameRanks(culprits), len(survivors))
	r.recordEvent(result.Blame(culprits, Shrink, message))
	r.endIfTooManyFaults()

	var err error
	r.comm, err = r.comm.Shrink(ctx, team)
	return err
}

// rankFault is one rank's account of the fault that brought it to a restart.
type rankFault struct {
	Rank    int
	Message string
	// Stalled says that the rank only waited in vain, so that it is not to blame.
	Stalled bool
}

func newRankFault(rank int, err error) *rankFault {
	return &rankFault{Rank: rank, Message: err.Error(), Stalled: errors.Is(err, measure.ErrStalled)}
}

// restart blames the ranks that failed, and replaces the communicator with a new one over the same ranks.
func (r *runner) restart(ctx context.Context, team exchange.Team, fault error) error {
	own := newRankFault(r.Job.World.Rank(), r.Job.Explain(fault))
	cause, err := exchange.Agree(ctx, team, own, causeOfRestart)
	abortErr := r.comm.Abort()
	if err != nil {
		return fmt.Errorf("agreeing on the outcome: %w", err)
	}

	err = r.reconnect(ctx, team, abortErr)
	r.recordEvent(cause.blame(r.Ranks))
	if err != nil {
		return err
	}
	r.endIfTooManyFaults()
	return nil
}

// restartCause is what every member is told of a restart. A finding would list each culprit and its host, which is
// quadratic when all have failed.
type restartCause struct {
	// Failed are the ranks that did more than stall, and FirstMessage is the error of the first.
	Failed       exchange.Ranks
	FirstMessage string
}

// causeOfRestart takes the fault of every rank.
func causeOfRestart(faults []*rankFault) (cause restartCause) {
	for _, fault := range faults {
		if fault.Stalled {
			continue
		}
		if cause.Failed == nil {
			cause.FirstMessage = fault.Message
		}
		cause.Failed = append(cause.Failed, fault.Rank)
	}
	return cause
}

func (c restartCause) blame(ranks []result.Rank) result.Finding {
	const preamble = "the communicator was restarted, as "
	if len(c.Failed) == 0 {
		return result.Blame(nil, Restart, preamble+"every rank stood still")
	}
	var culprits []result.Rank
	for _, rank := range c.Failed {
		culprits = append(culprits, ranks[rank])
	}
	return result.Blame(culprits, Restart, preamble+result.NameRanks(culprits)+" failed: "+c.FirstMessage)
}

// reconnect makes a new communicator, if every member could abort its old one. abortErr is this member's outcome.
// A member that could not abort will not connect, and the others must not wait for it.
func (r *runner) reconnect(ctx context.Context, team exchange.Team, abortErr error) error {
	if abortErr != nil {
		abortErr = fmt.Errorf("process %d could not abort its communicator: %w", team.Rank(), abortErr)
	}
	firstFailure, err := exchange.FirstFailure(ctx, team, abortErr)
	if err != nil {
		return fmt.Errorf("agreeing on the outcome: %w", err)
	}
	if firstFailure != nil {
		return errors.New(*firstFailure)
	}

	r.comm, err = r.Backend.Connect(ctx, team, r.Plan.Comm)
	return err
}

// endIfTooManyFaults ends the job if the fault that has just been recorded is one more than the soak may outlive.
func (r *runner) endIfTooManyFaults() {
	if r.faults > r.MaxRecoveries {
		r.Job.Note(fmt.Sprintf("The soak ended early: --max-recoveries is %d.", r.MaxRecoveries))
		r.publish()
		r.Job.EndByAbort()
	}
}
