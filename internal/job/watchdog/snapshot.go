package watchdog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// MaxFailures is the most different errors that get a finding each.
const MaxFailures = 3

// OutputKind is the kind of the findings about results that could not be written.
const OutputKind = "output"

const stalledOutputFix = "See that something reads it, or that its file system answers. No GPU or link is at fault."

// snapshot is the state of every process at a roll call. Its methods work out who is at fault.
type snapshot struct {
	states map[int]State
	// present answered the roll call and missing did not. Both are in ascending order.
	present, missing []int
	ranksOf          func(process int) []result.Rank
	// differences say how the ranks' settings of NCCL differ.
	differences []string
}

// newSnapshot takes the states of the processes that answered, and the list of those that should have.
func newSnapshot(states map[int]State, members []int, ranksOf func(process int) []result.Rank) snapshot {
	s := snapshot{states: states, present: slices.Sorted(maps.Keys(states)), ranksOf: ranksOf}
	for _, process := range members {
		if _, answered := states[process]; !answered {
			s.missing = append(s.missing, process)
		}
	}
	return s
}

func (s snapshot) ranks(processes []int) (ranks []result.Rank) {
	for _, process := range processes {
		ranks = append(ranks, s.ranksOf(process)...)
	}
	return ranks
}

func (s snapshot) name(processes []int) string { return result.NameRanks(s.ranks(processes)) }

func (s snapshot) blame(processes []int, kind, message string) result.Finding {
	return result.Blame(s.ranks(processes), kind, message)
}

func (s snapshot) anyFailed() bool {
	return slices.ContainsFunc(s.present, func(process int) bool { return s.states[process].Failure != nil })
}

func (s snapshot) anyHadCtrlC() bool {
	return slices.ContainsFunc(s.present, func(process int) bool {
		return s.states[process].Failure.isSignal(syscall.SIGINT)
	})
}

// leastIdle is the time since any process made progress.
func (s snapshot) leastIdle() time.Duration {
	least := s.states[s.present[0]].Idle
	for _, state := range s.states {
		least = min(least, state.Idle)
	}
	return least
}

// failures gives the exit code of the lowest process that failed, and a finding for each different error.
func (s snapshot) failures() (exit.Code, []result.Finding) {
	var distinct []*Failure
	processesOf := map[string][]int{}
	for _, process := range s.present {
		f := s.states[process].Failure
		if f == nil {
			continue
		}
		if processesOf[f.Message] == nil {
			distinct = append(distinct, f)
		}
		processesOf[f.Message] = append(processesOf[f.Message], process)
	}

	var findings []result.Finding
	if len(s.missing) > 0 {
		silence := s.blameSilence(result.NoAnswer, "")
		if s.anyHadCtrlC() { // The silent may have been stopped by the same person.
			silence.Severity = result.Warning
		}
		findings = append(findings, silence)
	}
	for _, f := range distinct[:min(len(distinct), MaxFailures)] {
		findings = append(findings, s.blameFailure(f, processesOf[f.Message]))
	}
	if more := len(distinct) - MaxFailures; more > 0 {
		last := &findings[len(findings)-1]
		last.Message += fmt.Sprintf("\nOther ranks had %s more.", human.Count(more, "different error"))
	}
	if distinct[0].Code == exit.NCCL && len(s.missing) == 0 {
		s.leadWithDifferences(&findings[0])
	}
	return distinct[0].Code, findings
}

// blameFailure reports an error that some processes had.
func (s snapshot) blameFailure(f *Failure, processes []int) result.Finding {
	if f.Culprits != nil {
		return s.blame(f.Culprits, f.kind(), f.Message)
	}
	everyone := len(processes) == len(s.present)+len(s.missing)
	if everyone && f.Code == exit.Usage {
		return f.Finding()
	}
	who, culprits := s.name(processes), processes
	if everyone && len(processes) > 1 { // An error that all share is the set-up's, and no rank's.
		who, culprits = "every rank", nil
	}
	if len(s.missing) > 0 { // The error probably follows from the loss of that peer.
		culprits = nil
	}
	if IsInterruption(f.Code) && s.anyHadCtrlC() { // That is a person's doing, and no fault of a host.
		culprits = nil
	}
	activity := s.states[processes[0]].Activity()
	return s.blame(culprits, f.kind(), fmt.Sprintf("%s, in %s: %s", who, activity, f.Message))
}

// blameSilence blames the missing processes. If they are on several hosts, and all that answer are on one other host,
// it is more likely that this one host is cut off.
func (s snapshot) blameSilence(kind, preamble string) result.Finding {
	silent := s.blame(s.missing, kind, "")
	heard := s.blame(s.present, kind, "")
	if len(heard.Hosts) == 1 && len(silent.Hosts) > 1 && !slices.Contains(silent.Hosts, heard.Hosts[0]) {
		heard.Message = preamble + s.name(s.present) + " can reach no other host"
		heard.Fix = "Check that host's network link."
		return heard
	}
	silent.Message = preamble + s.name(s.missing) + " did not answer the roll call: stopped, dead or cut off"
	silent.Fix = "Look there for the process (ps), for the kernel's out-of-memory killer and Xid errors (dmesg), " +
		"and at the network link."
	return silent
}

// stall names the processes that hold the job up: the missing, or else those that have taken the fewest steps.
func (s snapshot) stall(timeout time.Duration) result.Finding {
	kind := exit.Timeout.Kind()
	preamble := fmt.Sprintf("no progress for %s: ", timeout)
	byStep := func(a, b int) int { return cmp.Compare(s.states[a].Step, s.states[b].Step) }
	slowest := s.states[slices.MinFunc(s.present, byStep)]
	furthest := s.states[slices.MaxFunc(s.present, byStep)]
	behind := slices.DeleteFunc(slices.Clone(s.present), func(process int) bool {
		return s.states[process].Step != slowest.Step
	})
	writer := slices.IndexFunc(behind, func(process int) bool { return s.states[process].Writing != "" })

	var finding result.Finding
	switch {
	case len(s.missing) > 0:
		finding = s.blameSilence(kind, preamble)
		finding.Message += ". The others wait in " + slowest.Activity()
		if slowest.Activity() != furthest.Activity() {
			finding.Message += " or later"
		}
	case writer >= 0:
		process := behind[writer]
		finding = s.blame(nil, OutputKind, fmt.Sprintf("%s%s is waiting to write %s",
			preamble, s.name([]int{process}), s.states[process].Writing))
		finding.Fix = stalledOutputFix
	case len(behind) < len(s.present) && !s.waitForEachOther(behind):
		finding = s.blame(behind, kind, fmt.Sprintf("%s%s fell behind in %s, while others wait in %s",
			preamble, s.name(behind), slowest.Activity(), furthest.Activity()))
		finding.Fix = "Run ncclrun doctor there, and look for Xid errors (dmesg)."
		s.leadWithDifferences(&finding)
	default:
		finding = s.blame(nil, kind, fmt.Sprintf("%severy rank is alive and waits in %s, so none can be named",
			preamble, slowest.Activity()))
		finding.Fix = "Suspect the network that NCCL uses: ncclrun check tries it pair by pair. " +
			"If one step really takes this long, raise --timeout."
		s.leadWithDifferences(&finding)
	}
	finding.Message += s.firstWarnings()
	return finding
}

// waitForEachOther reports whether several processes are behind only those that stand aside. Any one of them may then
// be holding up the rest.
func (s snapshot) waitForEachOther(behind []int) bool {
	step := s.states[behind[0]].Step
	return len(behind) > 1 && !slices.ContainsFunc(s.present, func(process int) bool {
		return s.states[process].Step != step && !s.states[process].Aside
	})
}

// leadWithDifferences puts any differences first, since ranks that disagree on NCCL's settings hang or fail.
func (s snapshot) leadWithDifferences(finding *result.Finding) {
	if len(s.differences) == 0 {
		return
	}
	shown := s.differences[:min(len(s.differences), MaxFailures)]
	finding.Message = strings.Join(shown, "\n") + "\nThat may be the cause of this: " + finding.Message
	finding.Fix = "Give every rank the same NCCL and the same settings, and run again."
	finding.Action = result.Configure
}

// firstWarnings is a line with NCCL's warnings from the lowest process that has any, or else empty.
func (s snapshot) firstWarnings() string {
	for _, process := range s.present {
		if warnings := strings.TrimSpace(s.states[process].Warnings); warnings != "" {
			return fmt.Sprintf("\nFrom %s: %s", s.name([]int{process}), warnings)
		}
	}
	return ""
}
