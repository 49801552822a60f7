package judge

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	onRail  = result.StageRail
	onPairs = result.StageGPUPairs
)

// fleet is a made-up cluster, whose full speed is 100 GB/s. Its ranks are numbered host by host.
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

// check runs the real judge on the fleet, and holds every round to the promise that no host is in two trials.
func (f fleet) check(t testing.TB, options Options) *Verdict {
	trialOf := make([]*Trial, f.hosts)
	measure := func(round []Trial) ([]Outcome, error) {
		clear(trialOf)
		outcomes := make([]Outcome, len(round))
		for i := range round {
			trial := &round[i]
			for _, rank := range trial.Ranks {
				host := rank / f.rails
				if trialOf[host] != nil && trialOf[host] != trial {
					t.Fatalf("host %d is in two trials of %v", host, round)
				}
				trialOf[host] = trial
			}
			outcomes[i] = f.outcome(*trial)
		}
		return outcomes, nil
	}

	var verdict *Verdict
	if err := Run(f.ranks(), options, measure, func(v *Verdict) { verdict = v }); err != nil {
		t.Fatal(err)
	}
	return verdict
}

func (f fleet) outcome(trial Trial) Outcome {
	speed := f.speed(trial)
	if speed == 0 {
		return Outcome{Failure: "no answer"}
	}
	return Outcome{Bandwidth: 100 * speed}
}

// speeds are shares of full speed, by rank.
type speeds map[int]float64

func fullSpeed(Trial) float64 { return 1 }

// slowed gives some ranks their own speeds in one stage. A trial runs at the speed of its slowest rank.
func slowed(stage string, ofRank speeds) func(Trial) float64 {
	return func(trial Trial) float64 {
		least := 1.0
		for _, rank := range trial.Ranks {
			if speed, isSlowed := ofRank[rank]; isSlowed && trial.Stage == stage {
				least = min(least, speed)
			}
		}
		return least
	}
}

// deadRank fails every trial that has the rank in it.
func deadRank(rank int) func(Trial) float64 {
	return func(trial Trial) float64 {
		if slices.Contains(trial.Ranks, rank) {
			return 0
		}
		return 1
	}
}

// oneTrialAt gives its own speed to the trial of exactly these ranks in one stage.
func oneTrialAt(speed float64, stage string, ranks ...int) func(Trial) float64 {
	return func(trial Trial) float64 {
		if trial.Stage == stage && slices.Equal(trial.Ranks, ranks) {
			return speed
		}
		return 1
	}
}

// blamedHosts lists the hosts that are blamed for an error, in order.
func blamedHosts(v *Verdict) []string {
	var hosts []string
	for _, f := range v.Findings() {
		if f.Severity == result.Error {
			hosts = append(hosts, f.Hosts...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// mostRounds gives the rounds of the rail that took the most.
func mostRounds(v *Verdict) int {
	rounds := 0
	for _, stage := range v.Stages {
		if stage.Name == onRail {
			rounds = max(rounds, stage.Rounds)
		}
	}
	return rounds
}
