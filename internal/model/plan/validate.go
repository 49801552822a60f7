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

// Validate returns the first thing that is wrong with a plan. Its messages name the flags of the command line.
func (p *Plan) Validate() error {
	if err := p.validateRanges(); err != nil {
		return err
	}
	if err := p.Sweep.validate(); err != nil {
		return err
	}
	return p.validateCombinations()
}

// validateRanges checks each number on its own.
func (p *Plan) validateRanges() error {
	t := p.Timing
	limits := []struct {
		flag             string
		value, low, high int
	}{
		{flag: "-n", value: t.Iters, low: 1, high: MaxOperations},
		{flag: "-w", value: t.Warmup, low: 0, high: MaxOperations},
		{flag: "-m", value: t.Aggregate, low: 1, high: MaxSamples},
		{flag: "-c", value: t.Checks, low: 0, high: MaxOperations},
		{flag: "-G", value: t.GraphLaunches, low: 0, high: MaxOperations},
		{flag: "-N", value: p.Cycles, low: 0, high: MaxOperations},
		{flag: "-z", value: int(t.Blocking), low: 0, high: 3},
		{flag: "-a", value: int(t.Average), low: 0, high: 3},
		{flag: "-u", value: t.Unalign, low: 0, high: 1 << 20},
		{flag: "-K", value: t.Skip, low: 0, high: t.Iters - 1},
		{flag: "-t", value: p.Devices.Threads, low: 1, high: MaxPerProcess},
		{flag: "-g", value: p.Devices.PerThread, low: 1, high: MaxPerProcess},
		{flag: "-r", value: p.Root, low: EveryRoot, high: 1 << 30},
		{flag: "-R", value: int(p.Comm.Register), low: 0, high: 2},
		{flag: "-x", value: p.Comm.CTAPolicy, low: -1, high: 2},
		{flag: "-D", value: p.Comm.Kernel, low: 0, high: 1 << 10},
		{flag: "-V", value: p.Comm.KernelCTAs, low: 1, high: 128},
	}
	for _, limit := range limits {
		if limit.value < limit.low || limit.value > limit.high {
			return fmt.Errorf("%s is %d: give a number from %d to %d", limit.flag, limit.value, limit.low, limit.high)
		}
	}
	return nil
}

// validate checks that the sweep has at least one size, and not too many.
func (s Sweep) validate() error {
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
	}
	return nil
}

// validateCombinations checks for settings that cannot be used together.
func (p *Plan) validateCombinations() error {
	t := p.Timing
	usesMatrix := p.Traffic.Matrix != nil && slices.Contains(p.Collectives, AllToAllV)

	switch {
	case t.Operations() > MaxOperations:
		return fmt.Errorf("-n, -m and -G multiply to more than %d operations at each size: lower them", MaxOperations)
	case t.PerIter && t.Iters > MaxSamples:
		return fmt.Errorf("-I keeps at most %d samples: lower -n", MaxSamples)
	case t.PerIter && t.GraphLaunches > 0:
		return errors.New("iterations inside a graph cannot be timed singly: leave out -I or -G")
	case t.Blocking != WaitAtEnd && t.GraphLaunches > 0:
		return errors.New("a graph cannot hold a wait: leave out -z or -G")
	case t.PerIter && t.IsAuto():
		return errors.New("-I times each iteration of one loop, and -n auto runs many: give -n a number")
	case t.Skip > 0 && !t.PerIter:
		return errors.New("-K skips samples, which only -I 1 takes: add it")
	case p.Comm.Kernel > 0 && p.Comm.Register != Symmetric:
		return errors.New("device kernels (-D) work on symmetric windows: add -R 2")
	case usesMatrix && p.Sweep.Min != p.Sweep.Max:
		return errors.New("an alltoallv matrix fixes the size: " +
			"give -b and -e the same value, as the room for each buffer")
	case t.Aggregate > 1 && slices.ContainsFunc(p.Collectives, Collective.OneSided):
		return errors.New("a wait for a signal cannot share a group with the put that it answers: leave out -m")
	}
	return nil
}
