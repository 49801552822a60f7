package check

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// trials is the record of the trials so far. A coordinator's successor gets the exported fields.
type trials struct {
	rounds int
	// Outcomes has every try of each trial. used counts those that the current run of the judge has been given.
	Outcomes map[string][]judge.Outcome
	used     map[string]int
	// ConnectedLate has the ranks of the trials that connected only at the second try.
	ConnectedLate []int
	// WrongData lists the tries that gave wrong data.
	WrongData []try
	// retriedInVain holds the ranks of the trials that could not connect even at the second try.
	retriedInVain map[int]bool
}

// try is a place in trials.Outcomes.
type try struct {
	Key   string
	Index int
}

func keyOf(trial judge.Trial) string { return fmt.Sprint(trial.Stage, trial.Ranks) }

// rewind has the judge's next run get the same outcomes for the same trials.
func (t *trials) rewind() { t.used = map[string]int{} }

func (t *trials) wasRetriedInVain(rank int) bool { return t.retriedInVain[rank] }

func (t *trials) hasUnusedOutcome(trial judge.Trial) bool {
	key := keyOf(trial)
	return t.used[key] < len(t.Outcomes[key])
}

func (t *trials) useOutcome(trial judge.Trial) judge.Outcome {
	key := keyOf(trial)
	t.used[key]++
	return t.Outcomes[key][t.used[key]-1]
}

func (t *trials) add(trial judge.Trial, outcome judge.Outcome, hasWrongData bool) {
	key := keyOf(trial)
	if hasWrongData {
		t.WrongData = append(t.WrongData, try{Key: key, Index: len(t.Outcomes[key])})
	}
	t.Outcomes[key] = append(t.Outcomes[key], outcome)
}

// unjudgedWrongData reports the wrong data in the trials that the judge has not asked for again since a rank was left
// out. It blames no host, since a collective spreads one rank's fault to the others.
func (t *trials) unjudgedWrongData() (findings []result.Finding) {
	for _, wrong := range t.WrongData {
		if wrong.Index < t.used[wrong.Key] {
			continue
		}
		const cause = "\nThe check then lost a rank, and has not traced this to a host."
		finding := result.Blame(nil, "wrong_data", t.Outcomes[wrong.Key][wrong.Index].Failure+cause)
		finding.Fix = "Run the check again, and ncclrun doctor for memory errors."
		finding.Action = result.Retry
		findings = append(findings, finding)
	}
	return findings
}
