package judge

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// fleet is a made-up cluster. Every trial runs at 100 GB/s unless speed says otherwise.
type fleet struct {
	hosts, rails int
	// speed gives a trial's share of full speed, or 0 if it fails.
	speed func(Trial) float64
}

func hostName(host int) string { return fmt.Sprintf("n%d", host) }

func (f fleet) ranks() []result.Rank {
	ranks := make([]result.Rank, 0, f.hosts*f.rails)
	for host := range f.hosts {
		name := hostName(host)
		for rail := range f.rails {
			ranks = append(ranks, result.Rank{Rank: len(ranks), Host: name, Device: result.Device{GPUIndex: rail}})
		}
	}
	return ranks
}

// check runs the real scheduler and judge, and holds every round to the promise that no host is in two trials.
func (f fleet) check(t testing.TB, options Options) *Verdict {
	var verdict *Verdict
	owner := make([]int, f.hosts)
	measure := func(round []Trial) ([]Outcome, error) {
		clear(owner)
		outcomes := make([]Outcome, len(round))
		for i, trial := range round {
			for _, rank := range trial.Ranks {
				if other := owner[rank/f.rails]; other != 0 && other != i+1 {
					t.Fatalf("host %d is in two trials of %v", rank/f.rails, round)
				}
				owner[rank/f.rails] = i + 1
			}
			if outcomes[i].Bandwidth = 100 * f.speed(trial); outcomes[i].Bandwidth == 0 {
				outcomes[i].Failure = "no answer"
			}
		}
		return outcomes, nil
	}
	if err := Run(f.ranks(), options, measure, func(v *Verdict) { verdict = v }); err != nil {
		t.Fatal(err)
	}
	return verdict
}

// slowed gives ranks their own speeds in one stage. A trial runs at its slowest member's.
func slowed(stage string, speeds map[int]float64) func(Trial) float64 {
	return func(trial Trial) float64 {
		least := 1.0
		for _, rank := range trial.Ranks {
			if speed, has := speeds[rank]; has && trial.Stage == stage {
				least = min(least, speed)
			}
		}
		return least
	}
}

// only gives one trial its own speed.
func only(stage string, speed float64, ranks ...int) func(Trial) float64 {
	return func(trial Trial) float64 {
		if trial.Stage == stage && slices.Equal(trial.Ranks, ranks) {
			return speed
		}
		return 1
	}
}

func accused(v *Verdict) []string {
	var hosts []string
	for _, f := range v.Findings() {
		if f.Severity == result.Error {
			hosts = append(hosts, f.Hosts...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func mostRounds(v *Verdict) (rounds int) {
	for _, stage := range v.Stages {
		if stage.Name == result.StageRail {
			rounds = max(rounds, stage.Rounds)
		}
	}
	return rounds
}
