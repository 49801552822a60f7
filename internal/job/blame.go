package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxFailures bounds the different errors that are spelt out.
const maxFailures = 3

// scene is what a roll call showed.
type scene struct {
	states           map[int]state
	present, missing []int
	// ranksOf gives a process's ranks. Before the devices are open it has one, with no GPU.
	ranksOf func(process int) []result.Rank
}

func (j *Job) scene(states map[int]state) scene {
	return newScene(states, j.live(), func(process int) []result.Rank {
		if ranks := j.ranks.Load(); ranks != nil {
			each := len(*ranks) / j.World.Size()
			return (*ranks)[process*each:][:each]
		}
		return []result.Rank{{Rank: process, Host: j.World.Host(process).ShortName(), Device: result.Device{GPUIndex: -1}}}
	})
}

func newScene(states map[int]state, live []int, ranksOf func(int) []result.Rank) scene {
	s := scene{states: states, present: slices.Sorted(maps.Keys(states)), ranksOf: ranksOf}
	for _, process := range live {
		if _, answered := states[process]; !answered {
			s.missing = append(s.missing, process)
		}
	}
	return s
}

func (s scene) ranks(processes []int) (ranks []result.Rank) {
	for _, process := range processes {
		ranks = append(ranks, s.ranksOf(process)...)
	}
	return ranks
}

func (s scene) name(processes []int) string { return result.NameRanks(s.ranks(processes)) }

func (s scene) blame(processes []int, kind, message string) result.Finding {
	return result.Blame(s.ranks(processes), kind, message)
}

func (s scene) failed() bool {
	return slices.ContainsFunc(s.present, func(process int) bool { return s.states[process].Failure != nil })
}

func (s scene) leastIdle() time.Duration {
	return s.states[slices.MinFunc(s.present, func(a, b int) int { return cmp.Compare(s.states[a].Idle, s.states[b].Idle) })].Idle
}

// failures gives a finding for each different error. Where a process is missing, those that failed only suffered.
func (s scene) failures() (exit.Code, []result.Finding) {
	var order []failure
	byFailure := map[string][]int{}
	for _, process := range s.present {
		if f := s.states[process].Failure; f != nil {
			if byFailure[f.Message] == nil {
				order = append(order, *f)
			}
			byFailure[f.Message] = append(byFailure[f.Message], process)
		}
	}
	var findings []result.Finding
	if len(s.missing) > 0 {
		findings = append(findings, s.silence("no_answer", ""))
	}
	for i, f := range order[:min(len(order), maxFailures)] {
		processes := byFailure[f.Message]
		finding := s.blame(processes, f.kind(), f.Message)
		everyone := len(processes) == len(s.present)+len(s.missing)
		if f.Code != exit.Usage || !everyone {
			who := s.name(processes)
			if everyone && len(processes) > 1 {
				who = "every rank"
			}
			finding.Message = fmt.Sprintf("%s, in %s: %s", who, s.states[processes[0]].doing(), f.Message)
		}
		if len(s.missing) > 0 || everyone && (len(processes) > 1 || f.Code == exit.Usage) {
			finding.Hosts, finding.Ranks = nil, nil
		}
		if f.Named != nil {
			finding = s.blame(f.Named, f.kind(), f.Message)
		}
		if i == maxFailures-1 && len(order) > maxFailures {
			finding.Message += fmt.Sprintf("\nOther ranks had %s more.", human.Count(len(order)-maxFailures, "different error"))
		}
		findings = append(findings, finding)
	}
	return order[0].Code, findings
}

// silence blames the missing, unless they are on several hosts and all that answer are on one: then that one is cut off.
func (s scene) silence(kind, preamble string) result.Finding {
	silent, heard := s.blame(s.missing, kind, ""), s.blame(s.present, kind, "")
	if len(heard.Hosts) == 1 && len(silent.Hosts) > 1 && !slices.Contains(silent.Hosts, heard.Hosts[0]) {
		heard.Message = fmt.Sprintf("%s%s can reach no other host", preamble, s.name(s.present))
		heard.Fix = "Check that host's network link."
		return heard
	}
	silent.Message = fmt.Sprintf("%s%s did not answer the roll call: stopped, dead or cut off", preamble, s.name(s.missing))
	silent.Fix = "Look there for the process (ps), for the kernel's out-of-memory killer and Xid errors (dmesg), and at the network link."
	return silent
}

// stall names those that hold the job up: the missing, or else those that have taken the fewest steps.
func (s scene) stall(timeout time.Duration) result.Finding {
	kind, preamble := exit.Timeout.Kind(), fmt.Sprintf("no progress for %s: ", timeout)
	byStep := func(a, b int) int { return cmp.Compare(s.states[a].Step, s.states[b].Step) }
	last, first := s.states[slices.MinFunc(s.present, byStep)], s.states[slices.MaxFunc(s.present, byStep)]
	behind := slices.DeleteFunc(slices.Clone(s.present), func(process int) bool { return s.states[process].Step != last.Step })
	var finding result.Finding
	switch {
	case len(s.missing) > 0:
		finding = s.silence(kind, preamble)
		finding.Message += ". The others wait in " + last.doing()
		if last.doing() != first.doing() {
			finding.Message += " or later"
		}
	case len(behind) < len(s.present):
		finding = s.blame(behind, kind, fmt.Sprintf("%s%s fell behind in %s, while others wait in %s", preamble, s.name(behind), last.doing(), first.doing()))
		finding.Fix = "Run ncclrun doctor there, and look for Xid errors (dmesg)."
	default:
		finding = s.blame(nil, kind, fmt.Sprintf("%severy rank is alive and waits in %s, so none can be named", preamble, last.doing()))
		finding.Fix = "Suspect the network that NCCL uses: ncclrun check tries it pair by pair. If one step really takes this long, raise --timeout."
	}
	for _, process := range s.present {
		if warnings := strings.TrimSpace(s.states[process].Warnings); warnings != "" {
			finding.Message += fmt.Sprintf("\nFrom %s: %s", s.name([]int{process}), warnings)
			break
		}
	}
	return finding
}
