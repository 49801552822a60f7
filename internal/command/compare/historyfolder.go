package compare

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
		if latest < 0 && slices.Contains([]string{"benchmark", "soak", nccltests.Command}, night.Command) {
			latest = i
		}
	}
	if latest < 0 {
		text := append([]string{dir + " has no run to compare: save each night's there with --json."},
			runfile.DescribeSkipped(past.Skipped)...)
		return nil, runfile.File{}, exit.Errorf(exit.Internal, "%s", strings.Join(text, " "))
	}

	night := past.Nights[latest]
	if broken, isNewer := newerUnread(past, night.Path); isNewer {
		return nil, runfile.File{}, exit.Errorf(exit.Internal,
			"cannot use %s, which may be the latest run: %s; remove it, or name the run to judge",
			broken.Name, broken.Reason)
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

// newerUnread finds a file that is named like the latest run's and was written after it, but gave no run. Yesterday's
// run must not pass in its place.
func newerUnread(past *history.History, latest string) (runfile.Skipped, bool) {
	known, err := os.Stat(latest)
	if err != nil {
		return runfile.Skipped{}, false
	}
	for _, skipped := range past.Skipped {
		info, err := os.Stat(skipped.Name)
		if err == nil && info.Mode().IsRegular() && shapeOf(skipped.Name) == shapeOf(latest) &&
			!info.ModTime().Before(known.ModTime()) && skipped.Name > latest {
			return skipped, true
		}
	}
	return runfile.Skipped{}, false
}

// shapeOf is a file's name without its digits, which is the same for the files of one nightly job.
func shapeOf(path string) string {
	return strings.Join(strings.FieldsFunc(filepath.Base(path), func(r rune) bool { return '0' <= r && r <= '9' }), "")
}

// compareWithEarlier is for a run with no figures of parts. It takes the latest earlier run that can be its baseline.
func compareWithEarlier(
	j *job.Job, options Options, past *history.History, run runfile.File, stdout io.Writer,
) error {
	first := len(past.Nights)
	for _, own := range history.Condense(run) {
		first = min(first, past.Find(own))
	}

	leftOut := slices.Clone(past.Skipped)
	for _, night := range slices.Backward(past.Nights[:first]) {
		compared, reason := compareWith(night, run, options.Rules)
		if compared == nil {
			leftOut = append(leftOut, runfile.Skipped{Name: night.Name, Reason: reason})
			continue
		}
		compared.Notes = append(compared.Notes, runfile.DescribeSkipped(leftOut)...)
		compared.Notes = append(compared.Notes,
			"Only a check has figures of each part, so this run was held to the latest sound one before it.")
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
