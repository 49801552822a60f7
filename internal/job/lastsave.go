package job

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// waitForFiles is how long the summary and the streams wait for the files.
const waitForFiles = 2 * time.Second

// savedFiles is the outcome of saveFiles.
type savedFiles struct {
	// report is a copy of what was saved, and outputs is where it goes. The streams among them are left to write.
	report  *result.Report
	outputs []Output
	// summary is the report without the findings that are announced. Only the first call has one.
	summary *result.Report
	// written are the files that were saved, and errors has a finding for each that could not be.
	written []Output
	errors  []result.Finding
	// late are the saves that are still going on.
	late []*save
}

// saveFiles amends the final report, and saves it to the outputs that are regular files.
func (r *results) saveFiles(code exit.Code, findings []result.Finding) (saved savedFiles) {
	saved.summary = r.amend(code, findings)
	for {
		var started, ended []*save
		saved.report, saved.outputs, started = r.startFiles()
		ended, saved.late = awaitSaves(started, waitForFiles)

		var failures []result.Finding
		saved.written, failures = r.outcomeOf(ended)
		if len(failures) == 0 {
			return saved
		}
		// The files that could be written must show these errors too.
		saved.errors = append(saved.errors, failures...)
		r.amend(exit.OK, failures)
	}
}

// startFiles starts to save a copy of the final report. The lock keeps an older copy from being queued after a newer.
func (r *results) startFiles() (*result.Report, []Output, []*save) {
	r.saving.Lock()
	defer r.saving.Unlock()
	report := clone(r.final)
	write := func(output Output) (bool, error) { return output.save(report) }
	return report, slices.Clone(r.finalOutputs), r.saves.start(ofKind(r.finalOutputs, outfile.File), write)
}

// outcomeOf waits for saves of the final report. It lists the outputs that were written, and gives a finding for each
// that failed. Such an output is neither tried nor reported again.
func (r *results) outcomeOf(started []*save) (written []Output, failures []result.Finding) {
	for _, s := range started {
		<-s.done
		if s.written {
			written = append(written, s.output)
		}
		if s.err != nil && r.dropFinalOutput(s.output.Path) {
			failures = append(failures, writeError(s.err))
		}
	}
	return written, failures
}

// dropFinalOutput reports whether the path was still among them.
func (r *results) dropFinalOutput(path string) bool {
	r.saving.Lock()
	defer r.saving.Unlock()
	before := len(r.finalOutputs)
	r.finalOutputs = slices.DeleteFunc(r.finalOutputs, func(output Output) bool { return output.Path == path })
	return len(r.finalOutputs) < before
}
