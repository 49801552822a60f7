package job

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// conclude saves and prints the results, and gives the exit code. fatal holds the findings that ended the job early.
// A later call adds its findings and saves again, but prints no second summary, and never turns a failure into a pass.
//
// Files are saved first, because a write to a stream can block for ever. So can one to a file, which then goes last.
func (r *results) conclude(code exit.Code, fatal []result.Finding) exit.Code {
	// The cause is announced meanwhile, since a file system can hang too.
	var announcing sync.WaitGroup
	announcing.Go(func() { r.announce(fatal...) })
	saved := r.saveFiles(code, fatal)
	if saved.summary == nil {
		if r.printedSummary.Load() { // The first call may be stuck on a pipe, and never come to this.
			r.retractIfFailed(saved.report)
		}
		<-r.concluded
	} else {
		defer close(r.concluded)
	}

	written, streamErrors := r.writeStreams(saved, &announcing)
	if saved.summary != nil {
		r.logLocation(append(saved.written, written...))
	}

	writeErrors := slices.Concat(saved.errors, streamErrors)
	if len(streamErrors) > 0 {
		saved = r.saveFiles(exit.OK, streamErrors)
		writeErrors = append(writeErrors, saved.errors...)
	}
	r.announce(writeErrors...)

	r.retractIfFailed(saved.report)

	r.awaitLateFiles(saved.late)
	return exit.Code(r.verdict.Load())
}

// awaitLateFiles waits for the files that were left behind. If one fails after all, the others are saved again.
func (r *results) awaitLateFiles(late []*save) {
	for len(late) > 0 {
		written, failures := r.outcomeOf(late)
		r.logLocation(written)
		if len(failures) == 0 {
			return
		}
		saved := r.saveFiles(exit.OK, failures)
		r.announce(append(failures, saved.errors...)...)
		r.retractIfFailed(saved.report)
		late = saved.late
	}
}

func (r *results) retractIfFailed(report *result.Report) {
	if report.ExitCode != int(exit.OK) && r.printedPass.Swap(false) && r.config.Retract != nil {
		r.config.Retract()
	}
}

// writeStreams prints any summary, and writes the outputs that are streams. Pipes of their own wait neither for stdout
// nor for each other. The rest follow the announcement and the summary.
func (r *results) writeStreams(saved savedFiles, announcing *sync.WaitGroup) ([]Output, []result.Finding) {
	write := func(output Output) (bool, error) { return output.save(saved.report) }
	piping := r.saves.start(ofKind(saved.outputs, outfile.OwnPipe), write)

	announcing.Wait()
	var printErrors []result.Finding
	if saved.summary != nil {
		printErrors = r.printSummary(saved.summary)
		r.printedSummary.Store(true)
	}
	var shared []*save
	for _, output := range ofKind(saved.outputs, outfile.SharedStream) {
		shared = append(shared, r.saves.start([]Output{output}, write)...)
		r.saves.awaitPath(output.Path)
	}
	written, failures := r.outcomeOf(append(shared, piping...))
	return written, append(printErrors, failures...)
}

// awaitConclusion returns once the first conclude has finished, if one has begun.
func (r *results) awaitConclusion() {
	if r.isFrozen() {
		<-r.concluded
	}
}

// amend adds findings to the final report. The first call makes that report, and gives the summary to print.
// After the first call, OK leaves the exit code as it was.
func (r *results) amend(code exit.Code, findings []result.Finding) (summary *result.Report) {
	r.saving.Lock()
	defer r.saving.Unlock()
	if r.final == nil {
		r.final, r.finalOutputs = r.freeze()
		if r.minority.Load() {
			r.finalOutputs = r.besideOthersFiles(r.finalOutputs)
		}
		r.setCode(r.judge(r.final, code))
		if r.config.Annotate != nil {
			r.config.Annotate(r.final)
		}
		summary = clone(r.final)
	} else if code != exit.OK {
		r.setCode(code)
	}
	r.addFindings(findings)
	return summary
}

// addFindings fails the job if any of them is an error. If it has failed already, it keeps that code, which says more.
// The caller holds r.saving.
func (r *results) addFindings(findings []result.Finding) {
	r.final.Findings = append(r.final.Findings, findings...)
	if r.final.ExitCode == int(exit.OK) && r.final.HasErrors() {
		r.setCode(exit.Internal)
	}
}

// setCode gives the final report its exit code and status. The caller holds r.saving.
func (r *results) setCode(code exit.Code) {
	r.setVerdict(code)
	r.final.ExitCode = int(code)
	r.final.Finished = time.Now()
	switch {
	case code == exit.OK:
		r.final.Status = result.OK
	case watchdog.IsInterruption(code):
		r.final.Status = result.Interrupted
	default:
		r.final.Status = result.Failed
	}
}

// printSummary gives a finding if the summary could not be printed.
func (r *results) printSummary(summary *result.Report) []result.Finding {
	defer r.writes.begin(standardOutput)()
	var err error
	if r.config.Conclude != nil {
		r.printing.Wait()
		r.printedPass.Store(summary.Status == result.OK)
		err = r.config.Conclude(summary)
	}
	if r.config.Drain != nil {
		drainErr := r.config.Drain()
		if summary.Status == result.OK { // A command that met this error itself has failed with it already.
			err = cmp.Or(err, drainErr)
		}
	}
	if err != nil {
		return []result.Finding{writeError(fmt.Errorf("printing the results: %w", err))}
	}
	return nil
}

// judge gives the exit code of a job that ended with code, in the light of its findings.
func (r *results) judge(report *result.Report, code exit.Code) exit.Code {
	if code != exit.OK {
		return code
	}
	if r.config.Judge != nil {
		r.config.Judge(report)
	}
	if report.HasErrors() {
		return exit.BadVerdict
	}
	return exit.OK
}

// logLocation says where the files are, unless rank 0 wrote them for the whole job. It shows at every log level.
func (r *results) logLocation(written []Output) {
	if r.rank == 0 && !r.minority.Load() {
		return
	}
	host, _ := os.Hostname()
	for _, output := range written {
		text := fmt.Sprintf("rank %d wrote %s on %s", r.rank, output.Path, human.Line(host))
		if r.rank != 0 {
			text += ", in place of rank 0"
		}
		warnAlways(r.config.Log).Msg(text)
	}
}
