package ras

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The kinds of finding that rest on counts that stood still. The other kinds are RAS's own, in lower case.
const (
	// KindStuck is an error: ranks wait, and nothing that RAS misses can account for it.
	KindStuck = "stuck"
	// KindBehind is a warning: ranks are behind, but a healthy job could look the same. It blames no one.
	KindBehind = "behind"
)

const (
	stuckFix = "See what the ranks that are behind are doing, with gdb or py-spy. " +
		"If they may just be slow, look for longer with --interval."
	orderFix = "Make every rank launch the same collectives in the same order, across communicators too."
	lostFix  = "See whether that process was stopped or killed, and whether its host is up. " +
		"The job cannot go on without it."
	failedFix = "Read the job's log on those ranks; NCCL_DEBUG=WARN makes NCCL say why."
	unseenFix = "To see sends, graph replays and completions, run the job with the recorder, " +
		"and use ncclrun explain --watch."

	mayBeSending = "that is a hang, or work with other ranks that RAS does not count"
)

// Judge sets the movement of the current look, and gives what is wrong with the job, which is never nil.
//
// The ranks' counts of collectives differ all the time in a live job, so a mismatch matters only if its communicator
// stood still from one look to the next. Likewise, ranks that were silent in only one look get only a warning.
func Judge(previous, current *Look, apart time.Duration) []result.Finding {
	current.Movement = movement(previous, current)
	followLags(previous, current)
	for communicator, later := range current.progress {
		earlier, found := previous.progress[communicator]
		current.still[communicator] = found && earlier == later
	}

	findings := judgeProblems(previous, current)
	for _, finding := range judgeCounts(current) {
		if finding.Kind == KindStuck {
			current.Movement = result.Stuck
		}
		finding.Message = fmt.Sprintf("no movement for %v: %s", apart.Round(100*time.Millisecond), finding.Message)
		findings = append(findings, finding)
	}
	return findings
}

// judgeProblems judges all but the counts. A lost rank in a communicator that stood still makes the job stuck.
func judgeProblems(previous, current *Look) []result.Finding {
	type key struct{ kind, communicator string }
	seenBefore := map[key]bool{}
	for _, problem := range previous.Problems {
		seenBefore[key{kind: problem.Kind, communicator: problem.Communicator}] = true
	}

	findings := []result.Finding{}
	for _, problem := range current.Problems {
		lasted := seenBefore[key{kind: problem.Kind, communicator: problem.Communicator}]

		finding := current.blame(problem.Who)
		finding.Kind = strings.ToLower(problem.Kind)
		finding.Message = describe(problem)
		switch {
		case problem.Collective != "", problem.Kind == kindMismatch && !lasted:
			continue
		case problem.Kind == kindDead, problem.Kind == kindIncomplete && lasted:
			finding.Fix = lostFix
			if current.still[problem.Communicator] {
				current.Movement = result.Stuck
			}
		case problem.Kind == kindError:
			finding.Fix = failedFix
		default:
			finding.Severity = result.Warning
		}
		findings = append(findings, finding)
	}
	return findings
}

// judgeCounts judges the counts that differ in the communicators that stood still.
func judgeCounts(look *Look) []result.Finding {
	judge := judgeTextWaits
	if look.Format == formatJSON {
		judge = judgeWaits
	}
	findings := judge(look)

	var permanent []string
	for key, lag := range look.lags {
		if look.still[key.communicator] && !lag.mayBeWait() {
			permanent = append(permanent, key.communicator)
		}
	}
	if permanent != nil {
		findings = append(findings, unproven("the counts of communicator "+human.List(distinct(permanent))+
			" differ by more than can be queued, or differed as much while the job moved; "+
			"graph capture can leave them so"))
	}
	return findings
}

// showsWaits reports whether a communicator stood still with a lag that may be a wait, in any of some collectives.
func (l *Look) showsWaits(communicator string, collectives []string) bool {
	found := false
	for _, collective := range collectives {
		lag := l.lags[lagKey{communicator: communicator, collective: collective}]
		if lag != nil && !lag.mayBeWait() {
			return false
		}
		found = found || lag != nil
	}
	return found && l.still[communicator]
}

// movement says whether the job as a whole got on between two looks. It never says Stuck, which takes a problem too,
// nor Idle, since a job that only sends or replays graphs leaves its counts as they are.
func movement(previous, current *Look) result.Movement {
	inBoth := 0
	for communicator, later := range current.progress {
		earlier, found := previous.progress[communicator]
		if !found {
			continue
		}
		if later > earlier {
			return result.Moving
		}
		inBoth++
	}

	// JSON has the progress of every communicator, but text only of those with a mismatch. Either way, the job has done
	// something if one came or went, unless that is because it lost a rank.
	isJSON := current.Format == formatJSON
	cameOrWent := len(previous.progress) != inBoth || len(current.progress) != inBoth
	switch {
	case isJSON && inBoth == 0:
		return result.Unknown // Another job on the same port may have answered.
	case cameOrWent && !slices.ContainsFunc(current.Problems, isLostRank):
		return result.Moving
	}
	return result.Unknown
}

func isLostRank(problem result.RASProblem) bool {
	return problem.Kind == kindIncomplete || problem.Kind == kindDead
}

// blame gives an error that blames some ranks and their hosts.
func (l *Look) blame(all []result.RASRank) result.Finding {
	var hosts []string
	var ranks []int
	for _, who := range all {
		if who.Host != "" {
			hosts = append(hosts, who.Host)
		}
		if who.Rank >= 0 {
			ranks = append(ranks, l.roster.rank(who))
		}
	}
	return result.Finding{Severity: result.Error, Hosts: distinct(hosts), Ranks: distinct(ranks)}
}

// stuck completes a finding from blame. Lateness is no evidence against hardware, so its hosts are not to be drained.
func stuck(finding result.Finding, message, fix string) result.Finding {
	finding.Kind = KindStuck
	finding.Message = printable(message)
	finding.Fix = fix
	finding.Action = result.Retry
	return finding
}

func unproven(message string) result.Finding {
	return result.Finding{Severity: result.Warning, Kind: KindBehind, Message: printable(message), Fix: unseenFix}
}
