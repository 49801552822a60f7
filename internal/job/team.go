package job

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Team is the processes that are in the job now. It is the World, until ContinueWith.
func (j *Job) Team() exchange.Team { return j.team }

// IsLeader reports whether this process prints the results: it is the team's first, or it runs alone.
func (j *Job) IsLeader() bool { return j.team == nil || j.team.Rank() == 0 }

// ContinueWith makes members, a sorted list of world ranks, the job's team. All of them call it with the same list;
// if their lists differ, it waits until ctx ends. Unlike the World's, the new team's exchanges can be cancelled,
// after which the members call ContinueWith again.
func (j *Job) ContinueWith(ctx context.Context, members []int) (exchange.Team, error) {
	j.epoch++
	// Commands number their own groups from 0 up, so the job's teams take the rounds below that.
	team, err := j.World.Group(members, -j.epoch)
	if err != nil {
		return nil, err
	}
	if err := team.Barrier(ctx); err != nil {
		return nil, err
	}
	j.watchdog.ExcludeAllBut(members)
	j.team = team
	return team, nil
}

// InPhase takes a roll call of processes, and lists in order those that answer from a phase. The caller is among them.
// It takes two messages for each process, so where every member needs the list, use AwaitTeam.
func (j *Job) InPhase(processes []int, phase Phase) []int {
	return j.watchdog.InPhase(processes, string(phase))
}

// The IDs of the two Control messages of AwaitTeam, to which the epoch is added. Commands use IDs below these.
const (
	// arrivedID tells the first member that its sender has entered the phase.
	arrivedID = 1 << 63
	// absentID tells a member who has not.
	absentID = arrivedID + 1<<32
)

// rollAttempts is how often a member looks for one to take the roll, since the first that it finds may then stop.
const rollAttempts = 2

// AwaitTeam lists, in order, the members of the team that enter a phase in time. The caller has entered it, and is
// among them. Each member that does calls AwaitTeam once, and then ContinueWith.
//
// The lowest member in the phase takes the roll and tells the others, so any member may be stuck, and a job that is cut
// in two gets a list on each side. It does so once all have come, or else when it has waited for wait.
func (j *Job) AwaitTeam(phase Phase, wait time.Duration) ([]int, error) {
	members := j.team.Members()
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	if !j.IsLeader() {
		j.tell(members[0], arrivedID, nil)
	} else if j.allArrive(ctx) && len(j.InPhase(members, phase)) == len(members) { // One may have stopped since.
		return members, j.tellWhoIsAbsent(members, members)
	}
	if present, told := j.hearWhoIsAbsent(ctx, members); told {
		return present, nil
	}

	for range rollAttempts {
		if !j.watchdog.LowerInPhase(string(phase)) {
			// A roll call waits longer than that search does, and so may yet find a lower member.
			if present := j.InPhase(members, phase); present[0] == j.World.Rank() {
				return present, j.tellWhoIsAbsent(members, present)
			}
		}
		// The lowest member may have only just come, and have all of its own wait ahead.
		ctx, cancel := context.WithTimeout(context.Background(), wait+j.watchdog.LongestRollCall())
		present, told := j.hearWhoIsAbsent(ctx, members)
		cancel()
		if told {
			return present, nil
		}
	}
	return nil, exit.Errorf(exit.Timeout, "a lower rank is in phase %s, but never said who else is", phase)
}

// allArrive reports whether every other member says that it has come, before ctx ends.
func (j *Job) allArrive(ctx context.Context) bool {
	for range j.team.Size() - 1 {
		if _, err := j.transport.Receive(ctx, transport.AnyRank, j.epochTag(arrivedID)); err != nil {
			return false
		}
	}
	return true
}

// tellWhoIsAbsent is called by the first of present. It names the absent because they are usually few.
func (j *Job) tellWhoIsAbsent(members, present []int) error {
	text, err := json.Marshal(exchange.Ranks(grouping.Without(members, present)))
	if err != nil {
		return fmt.Errorf("listing the absent: %w", err)
	}
	for _, member := range present[1:] {
		j.tell(member, absentID, text)
	}
	return nil
}

// hearWhoIsAbsent gives the members that are present, unless ctx ends before this process is told.
func (j *Job) hearWhoIsAbsent(ctx context.Context, members []int) (present []int, told bool) {
	const retryAfter = 10 * time.Millisecond
	for ctx.Err() == nil {
		var absent exchange.Ranks
		message, err := j.transport.Receive(ctx, transport.AnyRank, j.epochTag(absentID))
		if err == nil && json.Unmarshal(message.Data, &absent) == nil {
			return grouping.Without(members, absent), true
		}
		time.Sleep(retryAfter) // An error with one rank must not hide the others.
	}
	return nil, false
}

// tell does not wait. A member that cannot be sent to has gone, which a roll call or the next exchange will show.
func (j *Job) tell(member int, id uint64, data []byte) {
	_ = j.transport.Send(context.Background(), member, j.epochTag(id), data)
}

// epochTag keeps a late message to an earlier team from being taken for one to this team.
func (j *Job) epochTag(id uint64) transport.Tag {
	return transport.Tag{Kind: transport.Control, ID: id + uint64(j.epoch)}
}
