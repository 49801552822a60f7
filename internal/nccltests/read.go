package nccltests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Command is the value of Report.Command in a run that was read from nccl-tests' text or JSON.
const Command = "nccl-tests"

// These limit what is read from one file. A record is a row, a rank or a JSON object.
// Runs and records take far more memory than their shortest text, so a limit on the file's size is not enough.
const (
	MaxRuns    = 10_000
	MaxRecords = 2_000_000
)

// ErrTooMany says that a file holds more than MaxRuns or MaxRecords.
var ErrTooMany = fmt.Errorf("it holds more than %d runs or %d records; split it", MaxRuns, MaxRecords)

// largestFigure is far beyond any real size, time or bandwidth, yet small enough to keep sums and logarithms finite.
const largestFigure = 1e15

// Plausible reports whether a row that was read from a file is safe to compute with:
// its size, times and bandwidths are not negative, not NaN, and neither absurdly large nor absurdly small.
func Plausible(row result.Row) bool {
	absurd := func(figure float64) bool {
		inRange := figure >= 1/largestFigure && figure <= largestFigure
		return figure != 0 && !inRange
	}
	figures := []float64{float64(row.Bytes), row.TimeUS, row.AlgBW, row.BusBW}
	return !slices.ContainsFunc(figures, absurd) && !slices.ContainsFunc(row.SamplesUS, absurd)
}

// parsedRun collects one run of nccl-tests while its text or its JSON is read.
type parsedRun struct {
	result.Report
	program        string // its name or path, if the file has it
	failure        string // the first failure that it printed
	lastError      string // the error that NCCL held at the end, which need not have failed the run
	concluded      bool   // the footer was seen
	failedChecks   int    // above 0 if anything but a row's count shows wrong data
	belowMinimum   bool   // the average bus bandwidth missed NCCL_TESTS_MIN_BW
	unreadableRows int

	// These help to tell the collective.
	layout            layout
	split             bool // the ranks form several communicators
	maxError          bool // its rows show the largest error, and so show one even where a collective races
	printsNoOp        bool // its rows show "none" as their operator, and not a blank
	predatesAllToAllV bool // its settings lack "unalign", which nccl-tests gained with that program
}

func newParsedRun() *parsedRun {
	return &parsedRun{Report: result.Report{Schema: result.Schema, Command: Command, Backend: plan.NCCL}}
}

// setNCCLVersion takes a version code such as 22803. It ignores 0, which stands for an unknown version.
func (run *parsedRun) setNCCLVersion(code int) {
	if code <= 0 {
		return
	}
	run.Software.NCCLCode = code
	run.Software.NCCL = fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
}

func (run *parsedRun) addRow(row result.Row) {
	if !Plausible(row) {
		run.unreadableRows++
		run.dropRow(row)
		return
	}
	run.printsNoOp = row.Op == result.NoOp
	row.Op = cmp.Or(row.Op, result.NoOp)
	run.Results = append(run.Results, row)
}

// addRowWithoutTime adds a row of a run with -C, which shows CPU time in place of the operation's time.
// The real time follows from the bandwidth, if that has enough digits. Resolution is the value of its last digit.
func (run *parsedRun) addRowWithoutTime(row result.Row, resolution float64) {
	run.Note("the run reports CPU time (-C), so times come from its bandwidths, " +
		"and rows too slow to show one are left out")
	if row.AlgBW >= 50*resolution { // Rounding has then changed it by at most 1%.
		row.TimeUS = float64(row.Bytes) / row.AlgBW / 1e3
		run.addRow(row)
	} else {
		run.dropRow(row)
	}
}

// dropRow keeps the failure, if any, of a row that is left out.
func (run *parsedRun) dropRow(row result.Row) {
	if row.IsWrong() {
		run.failedChecks++
	}
}

const lostRowsNote = " could not be read whole"

// LostRows reports whether a run that was read from a log printed rows that it does not have.
func LostRows(run *result.Report) bool {
	return slices.ContainsFunc(run.Notes, func(note string) bool { return strings.HasSuffix(note, lostRowsNote) })
}

// finish names the collective, sets the status, and returns the report.
// Hints are texts that may mention the program's name, with the most reliable first.
func (run *parsedRun) finish(hints ...string) *result.Report {
	run.addUnlistedRanks(run.nameCollective(hints))
	if run.unreadableRows > 0 {
		run.Note(human.Count(run.unreadableRows, "row") + lostRowsNote)
	}
	if run.lastError != "" {
		run.Note("NCCL's last error was: " + shorten(run.lastError))
	}

	switch {
	case run.failedChecks > 0 || slices.ContainsFunc(run.Results, result.Row.IsWrong):
		run.fail("wrong_data", "nccl-tests found wrong data")
	case run.belowMinimum:
		run.fail("below_minimum", "nccl-tests found the average bus bandwidth below NCCL_TESTS_MIN_BW")
	case run.failure != "":
		run.fail("error", shorten(run.failure))
	case run.concluded && len(run.Results) == 0:
		run.fail("nothing_measured", "its table has no row that could be read")
	}

	run.Status = result.OK
	if !run.concluded {
		run.Status = result.Interrupted
		run.Note("the run was cut short: it has no closing lines")
	}
	if run.HasErrors() {
		run.Status = result.Failed
	}
	return &run.Report
}

// nameCollective gives the rows their collective's name, and returns it.
func (run *parsedRun) nameCollective(hints []string) string {
	if len(run.Results) == 0 {
		return UnknownCollective
	}
	var names []string
	for _, c := range run.possibleCollectives(hints) {
		names = append(names, c.String())
	}

	name := UnknownCollective
	switch len(names) {
	case 0:
		run.Note("its rows fit no collective of nccl-tests, so they are compared with no other run's")
	case 1:
		name = names[0]
	default:
		run.Note("the file does not say whether " + strings.Join(names, " or ") + " ran, so the rows are " +
			"compared with no other run's: put the collective in the file's name")
	}

	for i := range run.Results {
		row := &run.Results[i]
		row.Collective = name
		if name == plan.SendRecv.String() {
			row.Op = result.NoOp // nccl-tests shows an operator, which sendrecv does not use.
		}
	}
	return name
}

func (run *parsedRun) fail(kind, message string) {
	run.Findings = append(run.Findings, result.Finding{Severity: result.Error, Kind: kind, Message: message})
}

// shorten cuts a message of the file to a length that a person will read.
func shorten(message string) string { return fmt.Sprintf("%.1000s", message) }
