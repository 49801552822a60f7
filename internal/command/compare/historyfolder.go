package compare

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// loadRun reads a file, or the latest run of a folder.
func loadRun(path string) (runfile.File, error) {
	if !runfile.IsFolder(path) {
		return runfile.Load(path)
	}
	_, run, err := readLatest(path)
	return run, err
}

// readLatest gives a folder's history and its latest check, however that ended. A folder with no check gives its
// latest benchmark or soak.
func readLatest(dir string) (*history.History, runfile.File, error) {
	past, err := history.Read(dir)
	if err != nil {
		return nil, runfile.File{}, err
	}
	latest := past.LatestCheck()
	for i, night := range slices.Backward(past.Nights) {
		if latest < 0 && isTimed(night) {
			latest = i
		}
	}
	if latest < 0 {
		text := append([]string{dir + " has no run to compare: save each night's there with --json."},
			runfile.DescribeSkipped(past.Skipped)...)
		return nil, runfile.File{}, exit.Errorf(exit.Internal, "%s", strings.Join(text, " "))
	}

	night := past.Nights[latest]
	if broken, isNewer := runfile.NewerUnread(past.Skipped, night.Path); isNewer {
		return nil, runfile.File{}, exit.Errorf(exit.Internal,
			"cannot use %s, which may be the latest run: %s; remove it, or name the run to judge",
			broken.Name, broken.Reason)
	}
	if other, found := otherOfTheNight(past, latest); found && !night.IsCheck() {
		return nil, runfile.File{}, exit.Errorf(exit.Internal,
			"the latest night has runs of different kinds, %s and %s: judge each with --history %s RUN",
			other.Name, night.Name, dir)
	}
	run, err := runfile.Load(night.Path)
	if err != nil {
		return nil, run, err
	}
	if night.Index >= len(run.Runs) || past.Find(history.Condense(run)[night.Index]) != latest {
		return nil, run, exit.Errorf(exit.Internal, "%s changed as it was read: wait for its run to end", night.Path)
	}
	if night.IsCheck() {
		run.Runs = run.Runs[:night.Index+1]
	}
	return past, run, nil
}

// sameNight is how long before the latest run another counts as one of the same night's.
const sameNight = 12 * time.Hour

// otherOfTheNight finds a run of the latest one's night that it does not replace, such as one of another collective.
func otherOfTheNight(past *history.History, latest int) (history.Night, bool) {
	last := past.Nights[latest]
	for _, night := range past.Nights[:latest] {
		isOther := isTimed(night) && night.Path != last.Path && !last.Kind.Covers(night.Kind)
		if isOther && last.Time.Sub(night.Time) < sameNight {
			return night, true
		}
	}
	return history.Night{}, false
}

func isTimed(night history.Night) bool {
	return slices.Contains([]string{"benchmark", "soak", nccltests.Command}, night.Command)
}

// recentBaselines is how many sound runs back the second baseline is. With only the latest, a loss would fail one
// night, and be the baseline of the next.
const recentBaselines = 7

// compareWithEarlier is for a run with no figures of parts. It takes earlier runs that can be its baseline.
func compareWithEarlier(
	j *job.Job, options Options, past *history.History, run runfile.File, stdout io.Writer,
) error {
	first := len(past.Nights)
	for _, own := range history.Condense(run) {
		first = min(first, past.Find(own))
	}

	leftOut := slices.Clone(past.Skipped)
	var comparisons []*comparison.Comparison
	for _, night := range slices.Backward(past.Nights[:first]) {
		if len(comparisons) == recentBaselines {
			break
		}
		if compared, reason := compareWith(night, run, options.Rules); compared != nil {
			comparisons = append(comparisons, compared)
		} else if len(comparisons) == 0 {
			leftOut = append(leftOut, runfile.Skipped{Name: night.Name, Reason: reason})
		}
	}
	if len(comparisons) > 0 {
		compared, oldest := comparisons[0], comparisons[len(comparisons)-1]
		if len(compared.With(comparison.Slower)) == 0 && len(oldest.With(comparison.Slower)) > 0 {
			compared = oldest
		}
		compared.Notes = append(compared.Notes, runfile.DescribeSkipped(leftOut)...)
		compared.Notes = append(compared.Notes, fmt.Sprintf("Only a check has figures of each part, so this run was "+
			"held to the latest sound one before it, and to the oldest of the last %d.", recentBaselines))
		return show(j, compared, run, stdout)
	}

	j.Record(func(report *result.Report) {
		report.Findings = append(report.Findings, result.Blame(nil, history.TooLittlePast,
			fmt.Sprintf("too little past: %s has no earlier run that is sound, and comparable with %s",
				options.Before, run.Name)))
		report.Notes = append(report.Notes, runfile.DescribeSkipped(leftOut)...)
	})
	return nil
}

// compareWith gives either a comparison, or the reason that a night is no baseline for the run.
func compareWith(night history.Night, run runfile.File, rules comparison.Rules) (*comparison.Comparison, string) {
	if night.Flaw != "" {
		return nil, "it " + night.Flaw
	}
	if night.IsCheck() {
		return nil, "it is a check"
	}
	file, err := runfile.Load(night.Path)
	if err != nil {
		return nil, err.Error()
	}
	compared, err := rules.Compare(file, run)
	if err != nil {
		return nil, "it has no case in common with the run"
	}
	for _, finding := range compared.Findings {
		if finding.Severity == result.Error &&
			(finding.Kind == comparison.NotComparable || finding.Kind == comparison.UnsoundBaseline) {
			return nil, finding.Message
		}
	}
	return compared, ""
}
