package ras

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	stuckFix = "See what the ranks that are behind are doing, with gdb or py-spy. " +
		"If they may just be slow, look for longer with --interval."
	lostFix = "See whether that process was stopped or killed, and whether its host is up. " +
		"The job cannot go on without it."
	failedFix = "Read the job's log on those ranks; NCCL_DEBUG=WARN makes NCCL say why."
)

// Judge sets the movement of the current look, and gives what is wrong with the job, which is never nil.
//
// The ranks' counts of collectives differ all the time in a live job, so a mismatch matters only if its communicator
// stood still from one look to the next. Likewise, ranks that were silent in only one look get only a warning.
func Judge(previous, current *Look, apart time.Duration) []result.Finding {
	current.Movement = movement(previous, current)

	type key struct{ kind, communicator string }
	seenBefore := map[key]bool{}
	for _, problem := range previous.Problems {
		seenBefore[key{kind: problem.Kind, communicator: problem.Communicator}] = true
	}

	findings := []result.Finding{}
	for _, problem := range current.Problems {
		lasted := seenBefore[key{kind: problem.Kind, communicator: problem.Communicator}]
		still := stoodStill(previous, current, problem.Communicator)
		countsDiffer := problem.Collective != ""

		finding := newFinding(problem)
		switch {
		case countsDiffer && !still, problem.Kind == kindMismatch && !lasted:
			continue
		case countsDiffer:
			current.Movement = result.Stuck
			finding.Kind = "stuck"
			finding.Message = fmt.Sprintf("no movement for %v: %s", apart.Round(100*time.Millisecond), finding.Message)
			finding.Fix = stuckFix
		case problem.Kind == kindDead, problem.Kind == kindIncomplete && lasted:
			finding.Fix = lostFix
			if still {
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

// stoodStill reports whether both looks have the same progress for a communicator.
func stoodStill(previous, current *Look, communicator string) bool {
	earlier, inPrevious := previous.progress[communicator]
	later, inCurrent := current.progress[communicator]
	return inPrevious && inCurrent && earlier == later
}

// movement says whether the job as a whole got on between two looks. It never says Stuck, which takes a problem too.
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
	case isJSON && !cameOrWent:
		return result.Idle
	}
	return result.Unknown
}

func isLostRank(problem result.RASProblem) bool {
	return problem.Kind == kindIncomplete || problem.Kind == kindDead
}

// newFinding gives a problem as an error that blames the hosts and ranks that it names.
func newFinding(problem result.RASProblem) result.Finding {
	var hosts []string
	var ranks []int
	for _, who := range problem.Who {
		if who.Host != "" {
			hosts = append(hosts, who.Host)
		}
		if who.Rank >= 0 {
			ranks = append(ranks, who.Rank)
		}
	}

	return result.Finding{
		Severity: result.Error,
		Kind:     strings.ToLower(problem.Kind),
		Message:  describe(problem),
		Hosts:    distinct(hosts),
		Ranks:    distinct(ranks),
	}
}
