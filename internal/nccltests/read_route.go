package nccltests

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A log may hold runs that follow each other, and runs that printed at once. Each line goes to the latest run that it
// can belong to, and first of all to one whose lines have had the same label.

// section is a part of a run's text. Any may be missing, but one that comes out of order belongs to another run.
type section int

// The sections, in the order that they are printed.
const (
	versionLine section = iota + 1
	startingLine
	settingsLine
	deviceLines
	headingLine
	rowLines
	checksLine  // "Out of bounds values"
	averageLine // "Avg bus bandwidth"
)

// mostAtOnce is the number of runs with one label that a line is offered to. It bounds the work for each line.
const mostAtOnce = 256

// tableLine is what tells the run that a line belongs to.
type tableLine struct {
	section section
	label   string
	rank    int        // of a device line
	head    result.Row // of a row
}

// textRun is a run whose text is being read.
type textRun struct {
	*parsedRun
	launchedAs string // the last line that mentioned a program before the run began
	reached    section
	listed     map[int]bool // the ranks that have had a device line

	firstHead *result.Row
	lastHead  result.Row
	pending   *pendingRow

	firstLine, lastLine int
	// mixed says that its lines came among another run's, with no label to tell them apart.
	mixed bool
}

// follows reports whether a line can be the next of the run, other than by starting another cycle.
func (run *textRun) follows(line tableLine) bool {
	switch line.section {
	case deviceLines: // Before 2019 each process printed its own, so they may come after the heading.
		return run.reached < rowLines && !run.listed[line.rank]
	case rowLines:
		return run.reached < rowLines || (run.reached == rowLines && ascends(run.lastHead, line.head))
	default:
		return run.reached < line.section
	}
}

// ascends reports whether a sweep can go from one row to the next. Several sizes may round down to 0.
func ascends(last, next result.Row) bool {
	return next.Bytes > last.Bytes || last.Bytes == 0 ||
		next.Type != last.Type || next.Op != last.Op || next.Root != last.Root
}

// repeats reports whether a row can repeat one of the run's, as with -N. Bare rows that repeat may be of another run.
func (run *textRun) repeats(line tableLine) bool {
	return line.section == rowLines && run.reached == rowLines && (run.layout.known || run.Settings != nil)
}

// startsCycle reports whether a row has the run's first size, after what may have been its last.
func (run *textRun) startsCycle(line tableLine) bool {
	if !run.repeats(line) || line.head.Bytes != run.firstHead.Bytes {
		return false
	}
	return run.Settings == nil || run.lastHead.Bytes > run.Settings.Max/2
}

// runFor returns the run that a line belongs to, which is a new one if it can belong to no other.
func (p *textParser) runFor(line tableLine) *textRun {
	run := p.existingRunFor(line)
	if run == nil {
		run = p.startRun()
		p.runsByLabel[line.label] = append(p.runsByLabel[line.label], run)
	}
	p.enter(run, line)
	return run
}

func (p *textParser) existingRunFor(line tableLine) *textRun {
	if run := choose(p.runsByLabel[line.label], line); run != nil {
		return run
	}
	// A prefix may change from line to line, in ways that labelOf does not know.
	run := choose(p.runs, line)
	if run != nil {
		p.runsByLabel[line.label] = append(p.runsByLabel[line.label], run)
	}
	return run
}

// choose returns the run that a line belongs to, of some in the order of their first lines, or nil.
func choose(runs []*textRun, line tableLine) *textRun {
	if len(runs) == 0 {
		return nil
	}
	latest := runs[len(runs)-1]
	if latest.follows(line) {
		return latest
	}

	// An earlier run that has not ended has more likely died, unless the latest is unfinished too.
	mayOverlap := line.section >= checksLine || (!latest.concluded && !latest.startsCycle(line))
	for _, run := range slices.Backward(recent(runs)) {
		if (run.mixed || (mayOverlap && run.failure == "" && !run.concluded)) && run.follows(line) {
			run.mixed = true
			latest.mixed = true
			return run
		}
	}
	if latest.repeats(line) {
		return latest
	}
	return nil
}

func recent(runs []*textRun) []*textRun { return runs[max(0, len(runs)-mostAtOnce):] }

func (p *textParser) startRun() *textRun {
	run := &textRun{parsedRun: newParsedRun(), launchedAs: p.lastMention, listed: map[int]bool{}, firstLine: p.lines}
	p.lastMention = ""
	p.runs = append(p.runs, run)
	return run
}

func (p *textParser) enter(run *textRun, line tableLine) {
	run.reached = max(run.reached, line.section)
	run.lastLine = p.lines
	p.placementNames = ""
	p.records++
}

// latestRun returns the latest run with a label, or else the latest of all. It starts one if there is none.
func (p *textParser) latestRun(label string) *textRun {
	if runs := p.runsByLabel[label]; len(runs) > 0 {
		return runs[len(runs)-1]
	}
	if len(p.runs) == 0 {
		return p.startRun()
	}
	return p.runs[len(p.runs)-1]
}

// runAwaitingFigures returns the run whose unfinished row a line with the label continues, or nil.
func (p *textParser) runAwaitingFigures(label string) *textRun {
	latest := p.latestRun(label)
	if latest.pending != nil {
		return latest
	}
	for _, run := range slices.Backward(recent(p.runs)) {
		if run.mixed && run.pending != nil {
			return run
		}
	}
	return nil
}

// reportOverlaps gives a finding to the runs that printed at once. That is what becomes of one job whose processes
// do not find each other, and its figures are then those of single hosts or GPUs.
func reportOverlaps(runs []*textRun) {
	for len(runs) > 0 {
		together := 1
		for end := runs[0].lastLine; together < len(runs) && runs[together].firstLine < end; together++ {
			end = max(end, runs[together].lastLine)
		}
		if together > 1 {
			reportOverlap(runs[:together])
		}
		runs = runs[together:]
	}
}

func reportOverlap(runs []*textRun) {
	finding := result.Finding{
		Severity: result.Warning,
		Kind:     "never_joined",
		Message:  fmt.Sprintf("it is one of %d jobs that printed at once and never joined", len(runs)),
		Fix:      "if one job was meant, build nccl-tests with MPI=1, and start it with that MPI's launcher",
		Action:   result.Configure,
	}
	if slices.ContainsFunc(runs, func(run *textRun) bool { return run.mixed }) {
		finding.Severity = result.Error
		finding.Message += ", and nothing tells whose each row is"
	}

	for _, run := range runs {
		run.Findings = append(run.Findings, finding)
		if finding.Severity == result.Warning {
			run.Note(finding.Message) // A comparison shows a run's notes and errors, but not its warnings.
		}
	}
}
