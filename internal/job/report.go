package job

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/ncclrun/ncclrun/internal/inspect/nccllog"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Record changes the report, unless the job has been concluded. change must neither block nor print.
func (j *Job) Record(change func(*result.Report)) { j.Update(change) }

// Snapshot gives a copy of the report, which later changes do not reach.
func (j *Job) Snapshot() *result.Report {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	r := j.report
	r.Results, r.Findings, r.Notes, r.Environment = slices.Clone(r.Results), slices.Clone(r.Findings), slices.Clone(r.Notes), maps.Clone(r.Environment)
	return &r
}

// Print calls write on the leader, unless the job has been concluded. The closing lines wait for it.
func (j *Job) Print(write func()) {
	if j.IsLeader() {
		j.Update(func(*result.Report) { write() })
	}
}

// Team is the processes that are in the job now.
func (j *Job) Team() exchange.Team {
	if j.team == nil {
		return j.World
	}
	return j.team
}

// ContinueWith makes members, a sorted list of world ranks, the job's team. All of them call it with the same list.
// The exchanges of the new team can be cancelled. If any process is left out, the job must end by Leave.
func (j *Job) ContinueWith(ctx context.Context, members []int) (exchange.Team, error) {
	j.epoch++
	team, err := j.World.Group(members, j.epoch)
	if err != nil {
		return nil, err
	}
	if err := team.Barrier(ctx); err != nil {
		return nil, err
	}
	lost := slices.DeleteFunc(j.live(), func(rank int) bool { return slices.Contains(members, rank) })
	if len(lost) > 0 {
		j.Exclude(lost)
	}
	j.team = team
	return team, nil
}

// NCCLLog is the captured log of NCCL. It is nil where NCCL logs as the user chose.
func (j *Job) NCCLLog() *nccllog.Log { return j.ncclLog }

// Injected reports, once, that an injected fault is due.
func (j *Job) Injected(action inject.Action) bool { return j.faults.Take(action) }

func (j *Job) warnOfIdleDrills() error {
	struck, err := exchange.Any(context.Background(), j.World, j.faults.Fired(string(FinishingMPI)))
	if err == nil && !struck && j.faults.Any() {
		j.Find(result.Finding{
			Severity: result.Warning, Kind: "idle_drill", Message: "the drill never struck, so no fault was staged",
			Fix: "Name a phase that this command enters that often, and an action that applies in it.",
		})
	}
	return err
}

func (j *Job) setEnvironment() {
	for name, value := range j.config.Environment {
		_ = os.Setenv(name, value)
	}
}

func phaseNames() (names []string) {
	for _, p := range phases {
		names = append(names, fmt.Sprint(p))
	}
	return names
}
