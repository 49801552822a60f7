package collectives

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestWhichHeadersFitWhichLibrary(t *testing.T) {
	const newerHeaders = "a library serves no kernel of newer headers"
	for _, c := range []struct {
		headers, loaded Version
		reach           Reach
		refusal         string
	}{
		{23007, 23007, NoRanks, ""},
		{23007, 23203, NoRanks, ""},
		{22902, 23203, NoRanks, ""},
		{22803, 22803, NoRanks, ""},
		{23203, 23203, AllRanks, ""},
		{23007, 22803, NoRanks, "compiled against NCCL 2.30.7, and 2.28.3 is loaded: " + newerHeaders},
		{23007, 23004, NoRanks, newerHeaders},
		{22803, 22809, NoRanks, "kernels of 2.28 need"},
		{22809, 23203, NoRanks, "kernels of 2.28 need"},
		{23007, 23203, AllRanks, "GIN kernels need the library's own headers"},
		{23203, 23007, SameRail, "GIN kernels need"},
	} {
		t.Run(fmt.Sprintf("%s on %s with reach %d", c.headers, c.loaded, c.reach), func(t *testing.T) {
			p := &process{T: t}
			err := Requirements{GIN: c.reach}.checkHeaders(c.headers, c.loaded)
			if c.refusal == "" {
				p.ok(err)
				return
			}
			p.refused(err, errors.ErrUnsupported)
			p.says(err, c.refusal)
		})
	}
}

func TestRequirementsAreCheckedBeforeNCCLSeesThem(t *testing.T) {
	for _, r := range []Requirements{
		{LSABarriers: -1},
		{LSABarriers: 1 << 31},
		{GIN: 3},
		{Signals: 1},
		{Barriers: 1},
		{GIN: SameRail, WorldBarriers: 1},
	} {
		if err := r.check(23203); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: got %v, want ErrInvalid", r, err)
		}
	}

	for r, needs := range map[Requirements]Version{
		{GIN: AllRanks}:                   22807,
		{GIN: SameRail}:                   22907,
		{GIN: AllRanks, WorldBarriers: 1}: 23000,
	} {
		for _, version := range []Version{needs - 1, needs} {
			p := &process{T: t, version: version}
			p.tooOld(r.check(version), needs)
		}
	}
}

func TestWhatTheHardwareLacksIsNamed(t *testing.T) {
	oneGPU := DeviceSupport{DeviceAPI: true}
	rails := DeviceSupport{DeviceAPI: true, Multimem: true, RailGIN: true}
	for _, c := range []struct {
		needs   Requirements
		support DeviceSupport
		missing string
	}{
		{Requirements{LSABarriers: 4}, oneGPU, ""},
		{Requirements{}, DeviceSupport{}, "the device API"},
		{Requirements{Multimem: true}, oneGPU, "multimem"},
		{Requirements{GIN: SameRail}, oneGPU, "GIN on rails"},
		{Requirements{GIN: AllRanks}, rails, "GIN"},
		{Requirements{GIN: SameRail, Multimem: true}, rails, ""},
	} {
		err := c.needs.checkSupport(c.support)
		if c.missing == "" {
			if err != nil {
				t.Errorf("%+v: got %v, want no error", c, err)
			}
			continue
		}

		if !errors.Is(err, ErrNotAvailable) {
			t.Errorf("%+v: got %v, want ErrNotAvailable", c, err)
		}
		if want := c.missing + " is not available here"; !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%+v: got %v, want it to start with %q", c, err, want)
		}
	}
}
