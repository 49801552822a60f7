package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// Limits past which a plan is surely a mistake.
const (
	MaxSizes      = 100_000
	MaxOperations = 1_000_000_000 // timed at one size
	MaxSamples    = 1_000_000
	MaxPerProcess = 256
)

// Validate gives the first thing wrong with a plan, in the words of the command line.
func (p *Plan) Validate() error {
	s, t := p.Sweep, p.Timing
	for _, limit := range []struct {
		flag            string
		value, low, top int
	}{
		{"-n", t.Iters, 1, MaxOperations}, {"-w", t.Warmup, 0, MaxOperations}, {"-m", t.Aggregate, 1, MaxSamples},
		{"-c", t.Checks, 0, MaxOperations}, {"-G", t.GraphLaunches, 0, MaxOperations}, {"-N", p.Cycles, 0, MaxOperations},
		{"-z", int(t.Blocking), 0, 3}, {"-a", int(t.Average), 0, 3}, {"-u", t.Unalign, 0, 1 << 20}, {"-K", t.Skip, 0, t.Iters - 1},
		{"-t", p.Devices.Threads, 1, MaxPerProcess}, {"-g", p.Devices.PerThread, 1, MaxPerProcess}, {"-r", p.Root, EveryRoot, 1 << 30},
		{"-R", int(p.Comm.Register), 0, 2}, {"-x", p.Comm.CTAPolicy, -1, 2}, {"-D", p.Comm.Kernel, 0, 1 << 10}, {"-V", p.Comm.KernelCTAs, 1, 128},
	} {
		if limit.value < limit.low || limit.value > limit.top {
			return fmt.Errorf("%s is %d: give a number from %d to %d", limit.flag, limit.value, limit.low, limit.top)
		}
	}
	switch {
	case s.Min < 1:
		return fmt.Errorf("-b is %d: give a size of at least 1 byte", s.Min)
	case s.Min > s.Max:
		return fmt.Errorf("-b (%s) is above -e (%s): raise -e or lower -b", human.Bytes(s.Min), human.Bytes(s.Max))
	case s.Factor < 0:
		return fmt.Errorf("-f is %d: give a whole factor such as 2", s.Factor)
	case s.Factor <= 1 && s.Step < 1:
		return fmt.Errorf("-i is %d, so the size would never grow: give a step, or a factor such as -f 2", s.Step)
	case s.Len() > MaxSizes:
		return fmt.Errorf("the sweep has %d sizes, and the limit is %d: use -f 2, or a larger -i", s.Len(), MaxSizes)
	case float64(t.Iters)*float64(t.Aggregate)*float64(max(t.GraphLaunches, 1)) > MaxOperations:
		return fmt.Errorf("-n, -m and -G multiply to more than %d operations at each size: lower them", MaxOperations)
	}
	return p.conflict()
}

func (p *Plan) conflict() error {
	t := p.Timing
	var text string
	switch {
	case t.PerIter && t.Iters > MaxSamples:
		text = fmt.Sprintf("-I keeps at most %d samples: lower -n", MaxSamples)
	case t.PerIter && t.GraphLaunches > 0:
		text = "iterations inside a graph cannot be timed singly: leave out -I or -G"
	case t.Blocking != WaitAtEnd && t.GraphLaunches > 0:
		text = "a graph cannot hold a wait: leave out -z or -G"
	case t.Skip > 0 && !t.PerIter:
		text = "-K skips samples, which only -I 1 takes: add it"
	case p.Comm.Kernel > 0 && p.Comm.Register != Symmetric:
		text = "device kernels (-D) work on symmetric windows: add -R 2"
	case p.Traffic.Matrix != nil && slices.Contains(p.Collectives, AllToAllV) && p.Sweep.Min != p.Sweep.Max:
		text = "an alltoallv matrix fixes the size: give -b and -e the same value, as the room for each buffer"
	case t.Aggregate > 1 && slices.ContainsFunc(p.Collectives, Collective.OneSided):
		text = "a wait for a signal cannot share a group with the put that it answers: leave out -m"
	default:
		return nil
	}
	return errors.New(text)
}
