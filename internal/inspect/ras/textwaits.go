package ras

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// judgeTextWaits judges the counts of a look in text. That names only a few ranks of each communicator, so waits cannot
// be followed from one to the next. It proves a hang only where all the job's ranks but one are ahead of that one.
func judgeTextWaits(look *Look) []result.Finding {
	if slices.ContainsFunc(look.Problems, isLostRank) {
		return nil // Any rank that is behind may be waiting for the lost one.
	}

	var findings []result.Finding
	var doubtful []string
	for _, problem := range look.Problems {
		if !look.showsWaits(problem.Communicator, []string{problem.Collective}) {
			continue
		}

		counts := look.lagOf(problem)
		if counts.behind == 1 && counts.ranks >= look.GPUs {
			findings = append(findings, stuck(look.blame(problem.Who), describe(problem), stuckFix))
		} else {
			doubtful = append(doubtful, describe(problem))
		}
	}

	if findings == nil && doubtful != nil {
		findings = append(findings, unproven(human.List(doubtful)+"; "+mayBeSending))
	}
	return findings
}
