package job

import (
	"context"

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
