package judge

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestAnyTwoOfASmallFleetAreNamedExactly(t *testing.T) {
	for hosts := 5; hosts <= 9; hosts++ {
		for a := range hosts {
			for b := a; b < hosts; b++ {
				for _, speed := range []float64{0.5, 0.25, 0} {
					f := madeUp{hosts: hosts, rails: 1, speed: slowed(onRail, shares{a: 0.5, b: speed})}
					got := blamedHosts(f.check(t, Options{Tolerance: 0.15}))
					want := slices.Compact([]string{hostName(a), hostName(b)})
					if !slices.Equal(got, want) {
						t.Errorf("%d hosts, the second at %g: blamed %v, want %v", hosts, speed, got, want)
					}
				}
			}
		}
	}
}

func TestWithoutNoiseAHealthyHostIsNeverBlamed(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		hosts := rapid.IntRange(1, 40).Draw(r, "hosts")
		badSpeed := rapid.SampledFrom([]float64{0, 0.25, 0.5, 0.75})
		bad := rapid.MapOf(rapid.IntRange(0, hosts-1), badSpeed).Draw(r, "speeds")

		verdict := madeUp{hosts: hosts, rails: 1, speed: slowed(onRail, bad)}.check(t, Options{Tolerance: 0.15})

		for _, f := range verdict.Findings() {
			for _, rank := range f.Ranks {
				if _, isBad := bad[rank]; !isBad {
					r.Fatalf("blamed a healthy host: %s", f.Message)
				}
			}
		}
	})
}

func TestEveryPairMeetsIfAskedOrUpToEightHosts(t *testing.T) {
	for hosts := 3; hosts <= 12; hosts++ {
		met := map[[2]int]bool{}
		f := madeUp{hosts: hosts, rails: 1, speed: func(trial Trial) float64 {
			if trial.Stage == onRail {
				met[[2]int(trial.Ranks)] = true
			}
			return 1
		}}
		f.check(t, Options{Tolerance: 0.15, AllPairs: hosts > 8})
		if want := hosts * (hosts - 1) / 2; len(met) != want {
			t.Errorf("%d hosts: %d pairs met, want %d", hosts, len(met), want)
		}
	}
}

func TestARunCutShortKeepsItsFindings(t *testing.T) {
	errStopped := errors.New("stopped")
	f := madeUp{hosts: 4, rails: 2, speed: slowed(onRail, shares{2: 0.5})}
	stopAtAllToAll := func(round []Trial) ([]Outcome, error) {
		if round[0].Stage == result.StageAllToAll {
			return nil, errStopped
		}
		return collect(round, f.outcome), nil
	}

	var blamed []string
	publish := func(v *Verdict) { blamed = blamedHosts(v) }
	err := Run(f.ranks(), Options{Tolerance: 0.15, Bytes: checkBytes}, stopAtAllToAll, publish)

	if !errors.Is(err, errStopped) {
		t.Errorf("got the error %v, want %v", err, errStopped)
	}
	if want := []string{"n1"}; !slices.Equal(blamed, want) {
		t.Errorf("the last verdict blamed %v, want %v", blamed, want)
	}
}

func TestRanksThatAreLeftOutAreInNoTrial(t *testing.T) {
	leftOut := map[int]bool{0: true, 1: true, 4: true} // the first host, and the first rank of the third
	var last Trial
	f := madeUp{hosts: 5, rails: 2, speed: func(trial Trial) float64 {
		if slices.ContainsFunc(trial.Ranks, func(rank int) bool { return leftOut[rank] }) {
			t.Errorf("%v has a rank that is left out", trial)
		}
		if trial.Stage == onRail && trial.Ranks[0]%2 != trial.Ranks[1]%2 {
			t.Errorf("%v crosses rails", trial)
		}
		last = trial
		return 1
	}}
	if findings := f.check(t, Options{Tolerance: 0.15, GPUs: true, LeftOut: leftOut}).Findings(); len(findings) > 0 {
		t.Errorf("the findings are %+v, want none", findings)
	}
	if want := []int{2, 3, 5, 6, 7, 8, 9}; !slices.Equal(last.Ranks, want) {
		t.Errorf("the last trial has ranks %v, want %v", last.Ranks, want)
	}
}

// With an odd number of hosts, one sits out each round. A round can then have no pair, although a later one has.
func TestTheLastTwoHostsMeetWhicheverAreLeftOut(t *testing.T) {
	for hosts := 3; hosts <= 7; hosts++ {
		for first := range hosts {
			for second := range first {
				leftOut := map[int]bool{}
				for rank := range hosts {
					if rank != first && rank != second {
						leftOut[rank] = true
					}
				}
				met := false
				madeUp{hosts: hosts, rails: 1, speed: func(trial Trial) float64 {
					met = met || trial.Stage == onRail
					return 1
				}}.check(t, Options{Tolerance: 0.15, LeftOut: leftOut})
				if !met {
					t.Errorf("of %d hosts, %d and %d were left, and never met on their rail", hosts, second, first)
				}
			}
		}
	}
}
