package inject

import (
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

func parse(text string, rank int) (*Faults, error) {
	return Parse(text, rank, []string{"init", "check"})
}

func TestMalformedFaultsAreBadUsage(t *testing.T) {
	for _, text := range []string{
		"stop", "stop:1", "nap:1:init", "stop:one:init", "stop:1:lunch", "stop:1:init:0", "stop:1:init:1:1",
		"hang:0:init,stop",
	} {
		faults, err := parse(text, 0)
		if exit.CodeOf(err) != exit.Usage {
			t.Errorf("%q gave %v, want a usage error", text, err)
		}
		if faults.Enter("init", Raise) {
			t.Errorf("%q was refused, but a fault fired", text)
		}
	}
}

func TestAFaultFiresOnceOnItsRankAtItsEntry(t *testing.T) {
	for rank := range 2 {
		faults, err := parse("corrupt:1:check:2", rank)
		if err != nil {
			t.Fatal(err)
		}
		for i, phase := range []string{"check", "init", "check", "check"} {
			faults.Enter(phase, Raise)
			if got, want := faults.Take(Corrupt), rank == 1 && i == 2; got != want {
				t.Errorf("rank %d, step %d: due is %v, want %v", rank, i, got, want)
			}
		}
		if got, want := faults.Fired("last"), rank == 1; got != want {
			t.Errorf("rank %d: fired is %v, want %v", rank, got, want)
		}
	}
}
