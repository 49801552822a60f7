package measure

import (
	"context"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Schedule lists the series of the plan that every process can run, and notes in the report what it leaves out.
// groupSizes has the number of ranks in each group, and own is the place of this process's group in it.
func (s *Session) Schedule(groupSizes []int, own int) ([]plan.Series, error) {
	series, notes, err := s.localSchedule(groupSizes, own)
	if err = s.Job.Agree(err); err != nil {
		return nil, err
	}

	// GPUs or libraries may differ between processes, and all must run the same series.
	most := []float64{float64(len(series))}
	if err := s.Job.Team().Max(context.Background(), most); err != nil {
		return nil, err
	}
	if len(series) < int(most[0]) {
		reason := notes[len(notes)-1]
		err = fmt.Errorf("this rank cannot run all that others can; choose the types with -d. %s", reason)
	}

	if slices.Contains(groupSizes, 1) {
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

// localSchedule lists the series that this process can run, with notes on those that it cannot. The groups must keep
// in step, so what does not suit one group is left out for all.
func (s *Session) localSchedule(groupSizes []int, own int) (all []plan.Series, notes []string, err error) {
	p := &s.Plan
	smallest := slices.Min(groupSizes)
	if p.Root >= smallest {
		return nil, nil, exit.Errorf(exit.Usage,
			"-r is %d, but the communicator has %s: give a root from 0 to %d, or all",
			p.Root, human.Count(smallest, "rank"), smallest-1)
	}

	for _, collective := range p.Collectives {
		if why := whyUnfit(collective, groupSizes); why != "" {
			if !p.All {
				return nil, nil, exit.Errorf(exit.Unsupported, "%s: change the number of ranks", why)
			}
			notes = append(notes, fmt.Sprintf("Left out: %s.", why))
			continue
		}

		runnable, leftOut, err := p.Runnable(p.Series(collective, groupSizes[own], smallest), s.Backend.CheckSupported)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, runnable...)
		notes = append(notes, leftOut...)
	}
	return all, notes, checkMatrix(p, slices.Max(groupSizes), p.Sweep.Max)
}

// whyUnfit says why a collective cannot run on a group of one of these sizes. It is empty if it can run on all.
func whyUnfit(collective plan.Collective, groupSizes []int) string {
	for _, size := range groupSizes {
		if need := collective.Unfit(size); need != "" {
			return fmt.Sprintf("%s %s, not %d", collective, need, size)
		}
	}
	return ""
}

// CheckMatrix refuses an alltoallv matrix that does not suit so many ranks, or the allocated buffers. The error is this
// process's alone.
func (s *Session) CheckMatrix(ranks int) error {
	return checkMatrix(&s.Plan, ranks, s.Capacity)
}

// checkMatrix refuses an alltoallv matrix that has too few rows, or that needs more than room bytes in a buffer.
func checkMatrix(p *plan.Plan, ranks int, room int64) error {
	matrix := p.Traffic.Matrix
	if matrix == nil || !slices.Contains(p.Collectives, plan.AllToAllV) {
		return nil
	}
	if len(matrix) < ranks {
		return exit.Errorf(exit.Internal,
			"the alltoallv matrix has %s, but there are %d ranks: give it a row and a column for each",
			human.Count(len(matrix), "row"), ranks)
	}

	series := plan.Series{Collective: plan.AllToAllV, Ranks: ranks, Traffic: p.Traffic}
	if need := series.At(room).Bytes(); need > room {
		return exit.Errorf(exit.Internal,
			"the alltoallv matrix needs buffers of %d bytes, but they hold %d: "+
				"raise -b and -e, or scale the matrix down", need, room)
	}
	return nil
}
