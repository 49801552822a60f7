package job

import (
	"slices"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Checkpoint saves the report so far, as that of a job that was killed. If that happens, the files then hold what was
// found, and no earlier run's file can pass for this one's. It does not wait, since a file system can hang.
func (j *Job) Checkpoint() { j.results.checkpoint(func(file Output) bool { return file.OnlyAtEnd }) }

// waitForProgress is the longest that SaveProgress waits for a file system.
const waitForProgress = 10 * time.Second

// SaveProgress is Checkpoint for a command that times its work, and for the outputs that have KeepsProgress.
// It waits for the files, so that writing them disturbs no timing. Only the leader saves.
func (j *Job) SaveProgress() {
	if !j.IsLeader() {
		return
	}
	started := j.results.checkpoint(func(file Output) bool { return !file.KeepsProgress })
	// A file that is still stuck in an earlier save is not worth another wait.
	started = slices.DeleteFunc(started, func(s *save) bool { return s.isQueued })

	const tickEvery = 100 * time.Millisecond
	for waited := time.Duration(0); len(started) > 0 && waited < waitForProgress; waited += tickEvery {
		j.Tick()
		_, started = awaitSaves(started, tickEvery)
	}
}

// killedCode is the exit code in a checkpoint. No job concludes with it, since SIGKILL cannot be caught.
const killedCode = exit.SignalBase + int(syscall.SIGKILL)

// IsCheckpoint reports whether Checkpoint is saving the report.
func IsCheckpoint(report *result.Report) bool { return report.ExitCode == killedCode }

// checkpoint starts to save the files, unless the job is being concluded. The last save reports any error that lasts.
func (r *results) checkpoint(leaveOut func(Output) bool) []*save {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.frozen {
		return nil
	}

	report := clone(&r.report)
	report.Status = result.Interrupted
	report.ExitCode = killedCode
	report.Finished = time.Now()
	report.Findings = append(report.Findings, result.Finding{
		Severity: result.Error,
		Kind:     "interrupted",
		Message:  "this was saved before the end: the job is still running, or was killed",
	})

	files := slices.DeleteFunc(ofKind(r.outputs, outfile.File), leaveOut)
	return r.saves.start(files, func(file Output) (bool, error) {
		written, err := file.save(report)
		if written {
			r.noteState(file.Path)
		}
		return written, err
	})
}
