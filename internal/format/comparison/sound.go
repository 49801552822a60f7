package comparison

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// The kinds of flaws, which are also the kinds of the findings that report them.
const (
	WrongData       = "wrong_data"
	CutShort        = "cut_short"
	FailedRun       = "failed_run"
	NothingMeasured = "nothing_measured"
)

// Flaw is why a saved run neither passes, nor lets another run pass as its baseline.
type Flaw struct {
	Kind string
	// Reason follows the run's name in a sentence, as in "was cut short".
	Reason string
	// Finished says that the run reached its end with the right data, and failed only by its verdict, as a check does
	// that finds a slow host. Each score is then still a true figure of its own part, but the medians and the figures
	// of the whole job may be held down by the parts at fault.
	Finished bool
}

// Unsound says why a saved run cannot be relied on: it had wrong data, was cut short, hung, failed or measured nothing.
// Warnings do not make a run unsound. Nor does the lack of figures, in a command that times nothing.
func Unsound(run *result.Report) (flaw Flaw, unsound bool) {
	switch {
	case hasWrongData(run):
		return Flaw{Kind: WrongData, Reason: "had wrong data"}, true
	case run.Status == result.Interrupted:
		return Flaw{Kind: CutShort, Reason: "was cut short"}, true
	case run.Status == result.Failed || run.HasErrors() || run.ExitCode != int(exit.OK):
		return failure(run), true
	case slices.Contains(timingCommands, run.Command) && !hasFigures(run):
		return Flaw{Kind: NothingMeasured, Reason: "measured nothing"}, true
	}
	return Flaw{}, false
}

// timingCommands are the commands whose runs can be compared.
var timingCommands = []string{"benchmark", "check", "soak", nccltests.Command}

func failure(run *result.Report) Flaw {
	code := exit.Code(run.ExitCode)
	flaw := Flaw{Kind: FailedRun, Reason: "failed", Finished: code == exit.BadVerdict && hasFigures(run)}
	if code == exit.Timeout {
		flaw.Reason = "hung or lost a rank"
	}
	isError := func(f result.Finding) bool { return f.Severity == result.Error }
	if at := slices.IndexFunc(run.Findings, isError); at >= 0 {
		flaw.Reason += ": " + run.Findings[at].Message
	}
	return flaw
}

func hasWrongData(run *result.Report) bool {
	return slices.ContainsFunc(run.Results, result.Row.IsWrong) ||
		slices.ContainsFunc(run.Findings, func(f result.Finding) bool { return f.Kind == WrongData })
}

func hasFigures(run *result.Report) bool {
	return len(comparableRows(run)) > 0 || run.Check != nil && len(run.Check.GPUStages) > 0
}
