package collectives

import (
	"errors"
	"strings"
	"testing"
)

func TestWhichHeadersFitWhichLibrary(t *testing.T) {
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
		{23007, 22803, NoRanks, "compiled against NCCL 2.30.7, and 2.28.3 is loaded: a library serves no kernel of newer headers"},
		{23007, 23004, NoRanks, "newer headers"},
		{22803, 22809, NoRanks, "kernels of 2.28 need"},
		{22809, 23203, NoRanks, "kernels of 2.28 need"},
		{23007, 23203, AllRanks, "GIN kernels need the library's own headers"},
		{23203, 23007, SameRail, "GIN kernels need"},
	} {
		err := Requirements{GIN: c.reach}.fit(c.headers, c.loaded)
		if c.refusal == "" && err != nil || c.refusal != "" && (!errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestRequirementsAreCheckedBeforeNCCLSeesThem(t *testing.T) {
	for _, r := range []Requirements{
		{LSABarriers: -1}, {LSABarriers: 1 << 31}, {GIN: 3}, {Signals: 1}, {Barriers: 1}, {GIN: SameRail, WorldBarriers: 1},
	} {
		if err := r.check(23203); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", r, err)
		}
	}
	for r, needs := range map[Requirements]Version{{GIN: AllRanks}: 22807, {GIN: SameRail}: 22907, {GIN: AllRanks, WorldBarriers: 1}: 23000} {
		if old, ok := errors.AsType[*VersionError](r.check(needs - 1)); !ok || old.Needs != needs || r.check(needs) != nil {
			t.Errorf("%+v should need %s: %v", r, needs, old)
		}
	}
}

func TestWhatTheHardwareLacksIsNamed(t *testing.T) {
	oneGPU, rails := DeviceSupport{DeviceAPI: true}, DeviceSupport{DeviceAPI: true, Multimem: true, RailGIN: true}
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
		err := c.needs.metBy(c.support)
		if c.missing == "" && err != nil || c.missing != "" && (!errors.Is(err, ErrNotAvailable) || !strings.HasPrefix(err.Error(), c.missing+" is not available here")) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
