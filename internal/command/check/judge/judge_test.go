package judge

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

const onRail, onPairs = result.StageRail, result.StageGPUPairs

func TestVerdicts(t *testing.T) {
	type speeds = map[int]float64
	healthy := slowed("", nil)
	earlier := []result.Stage{{Name: onRail, Median: 200}}
	for name, c := range map[string]struct {
		fleet   fleet
		options Options
		want    []string // severity, kind, hosts and ranks
		says    string
	}{
		"healthy":            {fleet: fleet{7, 4, healthy}},
		"one rank":           {fleet: fleet{1, 1, healthy}, says: "no network was tested"},
		"within tolerance":   {fleet: fleet{6, 1, slowed(onRail, speeds{2: 0.86})}},
		"the odd host":       {fleet: fleet{5, 1, slowed(onRail, speeds{4: 0.5})}, want: []string{"error slow_link [n4] [4]"}, says: "50% of the median 100.0 GB/s"},
		"one rail of a host": {fleet: fleet{4, 2, slowed(onRail, speeds{3: 0.7})}, want: []string{"error slow_link [n1] [3]"}, says: "rail 1"},
		"all rails of one":   {fleet: fleet{4, 3, slowed(onRail, speeds{3: 0.7, 4: 0.7, 5: 0.7})}, want: []string{"error slow_link [n1] [3 4 5]"}},
		"a dead link":        {fleet: fleet{5, 1, slowed(onRail, speeds{1: 0})}, want: []string{"error failed_link [n1] [1]"}, says: "no answer"},
		"a whole rail":       {fleet: fleet{3, 3, slowed(onRail, speeds{1: 0.5, 4: 0.5, 7: 0.5})}, want: []string{"error slow_rail [] []"}},
		"two hosts, slow":    {fleet: fleet{2, 2, slowed(onRail, speeds{1: 0.5})}, want: []string{"error slow_rail [] []"}, says: "too few hosts to tell whether n0 or n1"},
		"two hosts, dead":    {fleet: fleet{2, 1, slowed(onRail, speeds{1: 0})}, want: []string{"error failed_rail [] []"}, says: "too few hosts to tell whether n0 or n1"},
		"most are slow":      {fleet: fleet{5, 1, slowed(onRail, speeds{0: 0.5, 1: 0.5, 2: 0.5})}, want: []string{"warning uneven_fleet [] []"}},
		"a failing path":     {fleet: fleet{6, 1, only(onRail, 0, 2, 3)}, want: []string{"error failed_path [] []"}, says: "between n2 and n3"},
		"a slow path unseen": {fleet: fleet{8, 1, only(onRail, 0.5, 2, 5)}},
		"a slow path": {fleet: fleet{8, 1, only(onRail, 0.5, 2, 5)}, options: Options{AllPairs: true},
			want: []string{"error slow_path [] []"}, says: "between n2 and n5 reached 50.00 GB/s at best in 6 tries"},
		"evenly under the minimum": {fleet: fleet{4, 1, healthy}, options: Options{MinBusBW: 101}, want: []string{"error slow_fleet [] []"}, says: "--min-busbw"},
		"one under the minimum": {fleet: fleet{6, 1, slowed(onRail, speeds{2: 0.9})}, options: Options{MinBusBW: 95},
			want: []string{"error slow_link [n2] [2]"}},
		"a lone host under the minimum": {fleet: fleet{1, 2, healthy}, options: Options{MinBusBW: 101}, want: []string{"error slow_host [n0] [0 1]"}},
		"evenly under the baseline":     {fleet: fleet{4, 1, healthy}, options: Options{Baseline: earlier}, want: []string{"error slow_fleet [] []"}, says: "baseline asks for 170"},
		"a rail slow by design": {fleet: fleet{2, 2, slowed(onRail, speeds{1: 0.5})},
			options: Options{Baseline: []result.Stage{{Name: onRail, Rail: 1, Median: 50}}}},
		"slow memory":      {fleet: fleet{1, 4, slowed(result.StageMemory, speeds{2: 0.5})}, want: []string{"error slow_gpu [n0] [2]"}, says: "GPU memory of GPU 2"},
		"a narrow slot":    {fleet: fleet{3, 2, slowed(result.StageHostCopy, speeds{5: 0.5})}, want: []string{"error slow_gpu [n2] [5]"}},
		"a dead GPU":       {fleet: fleet{4, 2, func(t Trial) float64 { return slowed(t.Stage, speeds{2: 0})(t) }}, want: []string{"error failed_gpu [n1] [2]"}},
		"a slow host":      {fleet: fleet{3, 2, slowed(result.StageHost, speeds{2: 0.5})}, want: []string{"error slow_host [n1] [2 3]"}},
		"a GPU's links":    {fleet: fleet{1, 4, slowed(onPairs, speeds{1: 0.5})}, want: []string{"error slow_gpu [n0] [1]"}},
		"one local link":   {fleet: fleet{3, 4, only(onPairs, 0.5, 5, 7)}, want: []string{"error slow_host [n1] [5 7]"}},
		"an uneven design": {fleet: fleet{3, 4, func(t Trial) float64 { return byDesign(t, 4) }}},
		"shared devices":   {fleet: fleet{3, 2, slowed(result.StageHost, speeds{2: 0.5})}, options: Options{Contended: true}, want: []string{"warning slow_host [n1] [2 3]"}},
		"only together":    {fleet: fleet{3, 1, slowed(result.StageEveryone, speeds{0: 0})}, want: []string{"error failed_fleet [] []"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Tolerance, c.options.GPUs = 0.15, true
			verdict := c.fleet.check(t, c.options)
			var got []string
			said := strings.Join(verdict.Notes, "\n")
			for _, f := range verdict.Findings() {
				got, said = append(got, fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Hosts, f.Ranks)), said+"\n"+f.Message
			}
			if diff := cmp.Diff(c.want, got); diff != "" || !strings.Contains(said, c.says) {
				t.Errorf("want %q said:\n%s\n%s", c.says, said, diff)
			}
		})
	}
}

// byDesign slows the same local pair of every host.
func byDesign(trial Trial, rails int) float64 {
	if trial.Stage == onPairs && trial.Ranks[0]%rails == 0 && trial.Ranks[1]%rails == 3 {
		return 0.3
	}
	return 1
}

func TestAnyTwoOfASmallFleetAreNamedExactly(t *testing.T) {
	for hosts := 5; hosts <= 9; hosts++ {
		for a := range hosts {
			for b := a; b < hosts; b++ {
				for _, speed := range []float64{0.5, 0.25, 0} {
					verdict := fleet{hosts, 1, slowed(onRail, map[int]float64{a: 0.5, b: speed})}.check(t, Options{Tolerance: 0.15})
					if got, want := accused(verdict), slices.Compact([]string{hostName(a), hostName(b)}); !slices.Equal(got, want) {
						t.Errorf("%d hosts, the second at %g: accused %v, want %v", hosts, speed, got, want)
					}
				}
			}
		}
	}
}

func TestWithoutNoiseAHealthyHostIsNeverAccused(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		hosts := rapid.IntRange(1, 40).Draw(r, "hosts")
		speeds := rapid.MapOf(rapid.IntRange(0, hosts-1), rapid.SampledFrom([]float64{0, 0.25, 0.5, 0.75})).Draw(r, "speeds")
		verdict := fleet{hosts, 1, slowed(onRail, speeds)}.check(t, Options{Tolerance: 0.15})
		for _, f := range verdict.Findings() {
			for _, rank := range f.Ranks {
				if _, bad := speeds[rank]; !bad {
					r.Fatalf("accused a healthy host: %s", f.Message)
				}
			}
		}
		if mostRounds(verdict) > maxRounds {
			r.Fatalf("took %d rounds", mostRounds(verdict))
		}
	})
}

func TestAllPairsMeetOnce(t *testing.T) {
	for hosts := 3; hosts <= 12; hosts++ {
		met, trials := map[pair]bool{}, 0
		fleet{hosts, 1, func(trial Trial) float64 {
			if trial.Stage == onRail {
				met[pair(trial.Ranks)] = true
				trials++
			}
			return 1
		}}.check(t, Options{Tolerance: 0.15, AllPairs: true})
		if want := hosts * (hosts - 1) / 2; len(met) != want || trials != want {
			t.Errorf("%d hosts: %d pairs met in %d trials, want %d", hosts, len(met), trials, want)
		}
	}
}

func TestARunCutShortKeepsItsFindings(t *testing.T) {
	stopped, slow := errors.New("stopped"), slowed(onRail, map[int]float64{2: 0.5})
	var last *Verdict
	err := Run(fleet{hosts: 4, rails: 2}.ranks(), Options{Tolerance: 0.15}, func(round []Trial) ([]Outcome, error) {
		var outcomes []Outcome
		for _, trial := range round {
			if trial.Stage == onRail && trial.Ranks[0]%2 == 1 {
				return nil, stopped
			}
			outcomes = append(outcomes, Outcome{Bandwidth: slow(trial)})
		}
		return outcomes, nil
	}, func(v *Verdict) { last = v })
	if !errors.Is(err, stopped) || !slices.Equal(accused(last), []string{"n1"}) {
		t.Errorf("got %v, and accused %v", err, accused(last))
	}
}
