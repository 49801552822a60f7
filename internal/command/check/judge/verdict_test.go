package judge

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// verdictCase is a fleet with at most one fault, and the verdict that it must get.
type verdictCase struct {
	name    string
	fleet   fleet
	options Options
	want    string // the severity, kind, hosts and ranks of the only finding, or "" for none
	says    string // a part of its message, or of a note
}

func checkVerdicts(t *testing.T, cases []verdictCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			c.options.Tolerance = 0.15
			c.options.GPUs = true
			verdict := c.fleet.check(t, c.options)

			var findings []string
			said := strings.Join(verdict.Notes, "\n")
			for _, f := range verdict.Findings() {
				findings = append(findings, fmt.Sprintf("%s %s %v %v", f.Severity, f.Kind, f.Hosts, f.Ranks))
				said += "\n" + f.Message
			}
			if got := strings.Join(findings, "; "); got != c.want {
				t.Errorf("got the findings %q, want %q. The verdict says:\n%s", got, c.want, said)
			}
			if !strings.Contains(said, c.says) {
				t.Errorf("the verdict does not say %q, only:\n%s", c.says, said)
			}
		})
	}
}

// unevenByDesign slows the pair of the first and last GPUs in every host of four.
func unevenByDesign(trial Trial) float64 {
	if trial.Stage == onPairs && trial.Ranks[0]%4 == 0 && trial.Ranks[1]%4 == 3 {
		return 0.3
	}
	return 1
}

func TestSoundFleetsHaveNoFindings(t *testing.T) {
	checkVerdicts(t, []verdictCase{
		{
			name:  "healthy",
			fleet: fleet{hosts: 7, rails: 4, speed: fullSpeed},
		},
		{
			name:  "one rank",
			fleet: fleet{hosts: 1, rails: 1, speed: fullSpeed},
			says:  "no network was tested",
		},
		{
			name:  "within tolerance",
			fleet: fleet{hosts: 6, rails: 1, speed: slowed(onRail, speeds{2: 0.86})},
		},
		{
			name:  "an uneven design",
			fleet: fleet{hosts: 3, rails: 4, speed: unevenByDesign},
		},
	})
}

func TestFaultsOfTheNetwork(t *testing.T) {
	checkVerdicts(t, []verdictCase{
		{
			name:  "the odd host",
			fleet: fleet{hosts: 5, rails: 1, speed: slowed(onRail, speeds{4: 0.5})},
			want:  "error slow_link [n4] [4]",
			says:  "50% of the median 100.0 GB/s",
		},
		{
			name:  "one rail of a host",
			fleet: fleet{hosts: 4, rails: 2, speed: slowed(onRail, speeds{3: 0.7})},
			want:  "error slow_link [n1] [3]",
			says:  "rail 1",
		},
		{
			name:  "all rails of one",
			fleet: fleet{hosts: 4, rails: 3, speed: slowed(onRail, speeds{3: 0.7, 4: 0.7, 5: 0.7})},
			want:  "error slow_link [n1] [3 4 5]",
		},
		{
			name:  "a dead link",
			fleet: fleet{hosts: 5, rails: 1, speed: slowed(onRail, speeds{1: 0})},
			want:  "error failed_link [n1] [1]",
			says:  "no answer",
		},
		{
			name:  "a whole rail",
			fleet: fleet{hosts: 3, rails: 3, speed: slowed(onRail, speeds{1: 0.5, 4: 0.5, 7: 0.5})},
			want:  "error slow_rail [] []",
		},
		{
			name:  "two hosts, slow",
			fleet: fleet{hosts: 2, rails: 2, speed: slowed(onRail, speeds{1: 0.5})},
			want:  "error slow_rail [] []",
			says:  "too few hosts to tell whether n0 or n1",
		},
		{
			name:  "two hosts, dead",
			fleet: fleet{hosts: 2, rails: 1, speed: slowed(onRail, speeds{1: 0})},
			want:  "error failed_rail [] []",
			says:  "too few hosts to tell whether n0 or n1",
		},
		{
			name:  "most are slow",
			fleet: fleet{hosts: 5, rails: 1, speed: slowed(onRail, speeds{0: 0.5, 1: 0.5, 2: 0.5})},
			want:  "warning uneven_fleet [] []",
		},
		{
			name:  "a failing path",
			fleet: fleet{hosts: 6, rails: 1, speed: oneTrialAt(0, onRail, 2, 3)},
			want:  "error failed_path [] []",
			says:  "between n2 and n3",
		},
		{
			name:  "a slow path unseen",
			fleet: fleet{hosts: 8, rails: 1, speed: oneTrialAt(0.5, onRail, 2, 5)},
		},
		{
			name:    "a slow path",
			fleet:   fleet{hosts: 8, rails: 1, speed: oneTrialAt(0.5, onRail, 2, 5)},
			options: Options{AllPairs: true},
			want:    "error slow_path [] []",
			says:    "between n2 and n5 reached 50.00 GB/s at best in 6 tries",
		},
		{
			name:  "only together",
			fleet: fleet{hosts: 3, rails: 1, speed: slowed(result.StageEveryone, speeds{0: 0})},
			want:  "error failed_fleet [] []",
		},
	})
}

func TestFloors(t *testing.T) {
	checkVerdicts(t, []verdictCase{
		{
			name:    "evenly under the minimum",
			fleet:   fleet{hosts: 4, rails: 1, speed: fullSpeed},
			options: Options{MinBusBW: 101},
			want:    "error slow_fleet [] []",
			says:    "--min-busbw",
		},
		{
			name:    "one under the minimum",
			fleet:   fleet{hosts: 6, rails: 1, speed: slowed(onRail, speeds{2: 0.9})},
			options: Options{MinBusBW: 95},
			want:    "error slow_link [n2] [2]",
		},
		{
			name:    "a lone host under the minimum",
			fleet:   fleet{hosts: 1, rails: 2, speed: fullSpeed},
			options: Options{MinBusBW: 101},
			want:    "error slow_host [n0] [0 1]",
		},
		{
			name:    "evenly under the baseline",
			fleet:   fleet{hosts: 4, rails: 1, speed: fullSpeed},
			options: Options{Baseline: []result.Stage{{Name: onRail, Median: 200}}},
			want:    "error slow_fleet [] []",
			says:    "baseline asks for 170",
		},
		{
			name:    "a rail slow by design",
			fleet:   fleet{hosts: 2, rails: 2, speed: slowed(onRail, speeds{1: 0.5})},
			options: Options{Baseline: []result.Stage{{Name: onRail, Rail: 1, Median: 50}}},
		},
	})
}

func TestFaultsWithinAHost(t *testing.T) {
	checkVerdicts(t, []verdictCase{
		{
			name:  "slow memory",
			fleet: fleet{hosts: 1, rails: 4, speed: slowed(result.StageMemory, speeds{2: 0.5})},
			want:  "error slow_gpu [n0] [2]",
			says:  "GPU memory of GPU 2",
		},
		{
			name:  "a narrow slot",
			fleet: fleet{hosts: 3, rails: 2, speed: slowed(result.StageHostCopy, speeds{5: 0.5})},
			want:  "error slow_gpu [n2] [5]",
		},
		{
			name:  "a dead GPU",
			fleet: fleet{hosts: 4, rails: 2, speed: deadRank(2)},
			want:  "error failed_gpu [n1] [2]",
		},
		{
			name:  "a slow host",
			fleet: fleet{hosts: 3, rails: 2, speed: slowed(result.StageHost, speeds{2: 0.5})},
			want:  "error slow_host [n1] [2 3]",
		},
		{
			name:  "a GPU's links",
			fleet: fleet{hosts: 1, rails: 4, speed: slowed(onPairs, speeds{1: 0.5})},
			want:  "error slow_gpu [n0] [1]",
		},
		{
			name:  "one local link",
			fleet: fleet{hosts: 3, rails: 4, speed: oneTrialAt(0.5, onPairs, 5, 7)},
			want:  "error slow_host [n1] [5 7]",
		},
		{
			name:    "shared devices",
			fleet:   fleet{hosts: 3, rails: 2, speed: slowed(result.StageHost, speeds{2: 0.5})},
			options: Options{Contended: true},
			want:    "warning slow_host [n1] [2 3]",
		},
	})
}
