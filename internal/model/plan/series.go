package plan

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// Series is a collective with everything chosen but its size and placement.
type Series struct {
	Collective Collective
	Type       element.Type
	Op         element.Op // if the collective reduces
	Root       int        // if it is rooted
	Ranks      int
	Traffic    Traffic // for alltoallv
}

// String describes the series for messages, as in "reduce float sum root 0".
func (s Series) String() string {
	text := fmt.Sprintf("%s %s", s.Collective, s.Type)
	if s.Collective.Reduces() {
		text += " " + s.Op.String()
	}
	if s.Collective.Rooted() {
		text += fmt.Sprintf(" root %d", s.Root)
	}
	return text
}

// Series lists the series that the plan runs for one collective, ordered by type, then operator, then root.
// With EveryRoot, each rank below roots is the root in turn. The caller passes the size of the smallest group.
func (p *Plan) Series(collective Collective, ranks, roots int) []Series {
	ops := []element.Op{element.Sum}
	if collective.Reduces() || (collective == SendRecv && p.SendRecvPerOp) {
		ops = p.Ops
	}

	var firstRoot, lastRoot int
	switch {
	case collective.Rooted() && p.Root == EveryRoot:
		lastRoot = roots - 1
	case collective.Rooted():
		firstRoot, lastRoot = p.Root, p.Root
	}

	var all []Series
	for _, elementType := range p.Types {
		for _, op := range ops {
			for root := firstRoot; root <= lastRoot; root++ {
				all = append(all, Series{
					Collective: collective,
					Type:       elementType,
					Op:         op,
					Root:       root,
					Ranks:      ranks,
					Traffic:    p.Traffic,
				})
			}
		}
	}
	return all
}

// SweepOf returns the part of a sweep that the series runs. A signal barrier moves no data, so it runs at one size.
func (s Series) SweepOf(sweep Sweep) Sweep {
	if s.Collective == SignalBarrier {
		sweep.Max = sweep.Min
	}
	return sweep
}

// Runnable returns the series that a back end does not refuse, and a note for each one that it does.
// The first refusal is also returned as an error, unless the plan asks for every type and some series can run.
func (p *Plan) Runnable(
	series []Series, refuses func(Series, Comm) error,
) (runnable []Series, notes []string, err error) {
	for _, s := range series {
		refusal := refuses(s, p.Comm)
		if refusal == nil {
			runnable = append(runnable, s)
			continue
		}
		notes = append(notes, fmt.Sprintf("Left out %s of %s: %v.", s.Collective, s.Type, refusal))
		if err == nil {
			err = refusal
		}
	}

	if p.EveryType && len(runnable) > 0 {
		err = nil
	}
	return runnable, notes, err
}
