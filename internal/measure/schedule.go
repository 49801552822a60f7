package measure

import (
	"context"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// schedule lists the series that a group of this many ranks runs, and says what it leaves out.
// sizes are the numbers of ranks in all the groups, which must keep in step.
func schedule(p *plan.Plan, ranks int, sizes []int, refuses func(plan.Series, plan.Comm) error) (all []plan.Series, notes []string, err error) {
	smallest := slices.Min(sizes)
	if p.Root >= smallest {
		return nil, nil, exit.Errorf(exit.Usage, "-r is %d, but the communicator has %s: give a root from 0 to %d, or all", p.Root, human.Count(smallest, "rank"), smallest-1)
	}
	for _, collective := range p.Collectives {
		if at := slices.IndexFunc(sizes, func(size int) bool { return collective.Unfit(size) != "" }); at >= 0 {
			why := fmt.Sprintf("%s %s, not %d", collective, collective.Unfit(sizes[at]), sizes[at])
			if !p.All {
				return nil, nil, exit.Errorf(exit.Unsupported, "%s: change the number of ranks", why)
			}
			notes = append(notes, fmt.Sprintf("Left out: %s.", why))
			continue
		}
		runnable, left, err := p.Runnable(p.Series(collective, ranks, smallest), refuses)
		if err != nil {
			return nil, nil, err
		}
		all, notes = append(all, runnable...), append(notes, left...)
	}
	return all, notes, MatrixFits(p, slices.Max(sizes), p.Sweep.Max)
}

// CheckMatrix refuses an alltoallv matrix that does not suit so many ranks, or the allocated buffers. The error is this
// process's alone.
func (s *Session) CheckMatrix(ranks int) error {
	return MatrixFits(&s.Plan, ranks, s.Capacity)
}

// MatrixFits refuses an alltoallv matrix that has too few rows, or that needs more than room bytes in a buffer.
func MatrixFits(p *plan.Plan, ranks int, room int64) error {
	matrix := p.Traffic.Matrix
	if matrix == nil || !slices.Contains(p.Collectives, plan.AllToAllV) {
		return nil
	}
	if len(matrix) < ranks {
		return exit.Errorf(exit.Internal, "the alltoallv matrix has %s, but there are %d ranks: give it a row and a column for each", human.Count(len(matrix), "row"), ranks)
	}
	if need := (plan.Series{Collective: plan.AllToAllV, Ranks: ranks, Traffic: p.Traffic}).At(room).Bytes(); need > room {
		return exit.Errorf(exit.Internal, "the alltoallv matrix needs buffers of %d bytes, but they hold %d: raise -b and -e, or scale the matrix down", need, room)
	}
	return nil
}

// Schedule lists the series of the plan that every process can run. sizes has the ranks in each group, and own is the
// place of this process's.
func (s *Session) Schedule(sizes []int, own int) ([]plan.Series, error) {
	series, notes, err := schedule(&s.Plan, sizes[own], sizes, s.Backend.Refuses)
	if err = s.Job.Agree(err); err != nil {
		return nil, err
	}
	most := []float64{float64(len(series))}
	if err := s.Job.World.Max(context.Background(), most); err != nil {
		return nil, err
	}
	if len(series) < int(most[0]) {
		err = fmt.Errorf("this rank cannot run all that others can; choose the types with -d. %s", notes[len(notes)-1])
	}
	if slices.Contains(sizes, 1) {
		notes = append(notes, "A communicator of one rank measures no link.")
	}
	if s.Plan.Timing.Checks == 0 {
		notes = append(notes, "Nothing was checked (-c 0).")
	}
	for _, note := range notes {
		s.Job.Note(note)
	}
	return series, s.Job.Agree(err)
}
