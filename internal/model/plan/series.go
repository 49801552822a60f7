package plan

import (
	"cmp"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// Series lists what the plan runs of one collective: by type, then operator, then root.
// Every root means those below roots, which is the size of the smallest group.
func (p *Plan) Series(collective Collective, ranks, roots int) []Series {
	ops := []element.Op{element.Sum}
	if collective.Reduces() || collective == SendRecv && p.SendRecvPerOp {
		ops = p.Ops
	}
	firstRoot, lastRoot := 0, 0
	if collective.Rooted() {
		if firstRoot, lastRoot = p.Root, p.Root; p.Root == EveryRoot {
			firstRoot, lastRoot = 0, roots-1
		}
	}
	var all []Series
	for _, t := range p.Types {
		for _, op := range ops {
			for root := firstRoot; root <= lastRoot; root++ {
				all = append(all, Series{collective, t, op, root, ranks, p.Traffic})
			}
		}
	}
	return all
}

// SweepOf is the part of a sweep that means something to the series.
func (s Series) SweepOf(sweep Sweep) Sweep {
	if s.Collective == SignalBarrier {
		sweep.Max = sweep.Min
	}
	return sweep
}

// Runnable drops the series that a back end refuses, with a note, if "all" asked for them and some remain.
// Otherwise a refusal is an error.
func (p *Plan) Runnable(series []Series, refuses func(Series, Comm) error) (runnable []Series, notes []string, err error) {
	for _, s := range series {
		why := refuses(s, p.Comm)
		if why == nil {
			runnable = append(runnable, s)
			continue
		}
		err, notes = cmp.Or(err, why), append(notes, fmt.Sprintf("Left out %s of %s: %v.", s.Collective, s.Type, why))
	}
	if p.EveryType && len(runnable) > 0 {
		err = nil
	}
	return runnable, notes, err
}
