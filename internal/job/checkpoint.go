package job

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Checkpoint saves the report so far, as that of a job that was killed. If that happens, the files then hold what was
// found, and no earlier run's file can pass for this one's. It does not wait, since a file system can hang.
func (j *Job) Checkpoint() {
	if r := j.results; !r.checkpointIsDue.Swap(true) {
		go r.checkpoint(func(file Output) bool { return file.OnlyAtEnd })
	}
}

// waitForProgress is the longest that SaveProgress waits for a file system.
const waitForProgress = 10 * time.Second

// SaveProgress is Checkpoint for a command that times its work, and for the outputs that have KeepsProgress.
// It waits for the files, so that writing them disturbs no timing. Only the leader saves.
func (j *Job) SaveProgress() {
	r := j.results
	if !j.IsLeader() || r.checkpointIsDue.Swap(true) {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.checkpoint(func(file Output) bool { return !file.KeepsProgress })
	}()

	const tickEvery = 100 * time.Millisecond
	for range waitForProgress / tickEvery {
		j.Tick()
		select {
		case <-done:
			return
		case <-time.After(tickEvery):
		}
	}
}

// killedCode is the exit code in a checkpoint. No job concludes with it, since SIGKILL cannot be caught.
const killedCode = exit.SignalBase + int(syscall.SIGKILL)

// IsCheckpoint reports whether Checkpoint is saving the report.
func IsCheckpoint(report *result.Report) bool { return report.ExitCode == killedCode }

func (r *results) checkpoint(leaveOut func(Output) bool) {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.checkpointIsDue.Store(false)
	if r.final != nil {
		return
	}

	r.mutex.Lock()
	report, outputs := clone(&r.report), r.outputs
	r.mutex.Unlock()
	report.Status = result.Interrupted
	report.ExitCode = killedCode
	report.Finished = time.Now()
	report.Findings = append(report.Findings, result.Finding{
		Severity: result.Error,
		Kind:     "interrupted",
		Message:  "this was saved before the end: the job is still running, or was killed",
	})

	files, _ := splitOutputs(outputs, Output.isStream)
	files = slices.DeleteFunc(files, leaveOut)
	written, _ := r.writes.saveAll(files, report) // The last save reports any error that lasts.
	maps.Copy(r.atStart, statAll(written))
}
