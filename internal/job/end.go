package job

import (
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// lastResort ends a process that cannot even write its results, as on a file system that hangs.
const lastResort = 15 * time.Second

func exitAfter(wait time.Duration, code exit.Code) {
	time.AfterFunc(wait, func() { os.Exit(int(code)) })
}

// fail ends the job from any process, whatever the others are doing. It does not return.
func (j *Job) fail(err error) {
	j.failure.CompareAndSwap(nil, failureOf(j.Explain(err)))
	select {}
}

// Leave ends a job that has left MPI calls unfinished, and so cannot finish MPI. Every process still in it calls it.
func (j *Job) Leave() {
	if j.IsLeader() {
		j.end(exit.OK, nil)
	}
	select {}
}

// end reports for the whole job, and has the launcher stop it. It does not return.
func (j *Job) end(code exit.Code, findings []result.Finding) {
	j.dismissOthers(code)
	j.abort(max(j.conclude(code, findings), int(exit.Internal)))
}

// endInterrupted saves first, since the launcher's SIGKILL is close behind. It sends the signal when a rank has died,
// so there may be a name to add.
func (j *Job) endInterrupted(roll rollCall, own state) {
	code := own.Failure.Code
	answers := make(chan map[int][]byte, 1)
	go func() { answers <- roll.ask(roll.live, waitWhenSignaled, askDismiss, byte(code)) }()
	j.beginEnding(code)
	j.conclude(code, []result.Finding{{Severity: result.Error, Kind: own.Failure.kind(), Message: own.Failure.Message + " in " + own.doing()}})
	states := map[int]state{j.World.Rank(): own}
	for rank := range <-answers {
		states[rank] = state{}
	}
	if scene := j.scene(states); len(scene.missing) > 0 {
		finding := scene.blame(scene.missing, "no_answer", scene.name(scene.missing)+" did not answer, and may have died first")
		finding.Severity = result.Warning
		j.conclude(code, []result.Finding{finding})
	}
	j.abort(int(code))
}

// keepFailure ends a job that is signaled after it has failed, as a launcher does once the first rank has exited.
// The results stay as they are.
func (j *Job) keepFailure(code exit.Code) {
	exitAfter(lastResort, code)
	j.mutex.Lock() // until they are written
	os.Exit(int(code))
}

func (j *Job) beginEnding(code exit.Code) {
	if j.ending.Swap(true) {
		select {}
	}
	exitAfter(lastResort, max(code, exit.Internal))
}

// dismissOthers keeps them from reporting too, when the launcher signals them.
func (j *Job) dismissOthers(code exit.Code) {
	j.beginEnding(code)
	rollCall{world: j.World}.ask(j.World.Members(), 100*time.Millisecond, askDismiss, byte(max(code, exit.Internal)))
}

func (j *Job) abort(code int) {
	exitAfter(2*time.Second, exit.Code(code)) // MPI's abort can wait for a host that is cut off
	j.World.Abort(code)
}

// conclude prints and writes the results, and gives the exit code. A later call adds its findings and writes again.
func (j *Job) conclude(code exit.Code, fatal []result.Finding) int {
	for _, f := range fatal {
		j.announce(f)
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	r := &j.report
	if code == exit.OK && j.config.Judge != nil {
		j.config.Judge(r)
	}
	if code == exit.OK && r.HasErrors() {
		code = exit.BadVerdict
	}
	passed := j.concluded && r.Status == result.OK
	j.settle(code)
	if !j.concluded && j.config.Annotate != nil {
		j.config.Annotate(r)
	}
	if !j.concluded && j.config.Conclude != nil {
		passed = code == exit.OK
		if err := j.config.Conclude(r); err != nil {
			code = j.failToWrite(code, fmt.Errorf("printing the results: %w", err))
		}
	}
	r.Findings = append(r.Findings, fatal...)
	for _, output := range j.config.Outputs {
		if wrote, err := output.save(r); err != nil {
			code = j.failToWrite(code, err)
		} else if wrote && !j.concluded && j.launch.Rank != 0 {
			host, _ := os.Hostname()
			j.Log.WithLevel(max(zerolog.WarnLevel, j.Log.GetLevel())).
				Msgf("rank %d wrote %s on %s, in place of rank 0", j.launch.Rank, output.Path, human.Line(host))
		}
	}
	if passed && code != exit.OK && j.config.Retract != nil {
		j.config.Retract()
	}
	j.concluded = true
	return int(code)
}

func (j *Job) settle(code exit.Code) {
	r := &j.report
	j.verdict.Store(int32(code))
	r.Finished, r.ExitCode = time.Now(), int(code)
	switch {
	case code == exit.OK:
		r.Status = result.OK
	case (&failure{Code: code}).interrupted():
		r.Status = result.Interrupted
	default:
		r.Status = result.Failed
	}
}

// failToWrite keeps an earlier failure's code, which says more.
func (j *Job) failToWrite(code exit.Code, err error) exit.Code {
	finding := result.Finding{Severity: result.Error, Kind: "output", Message: err.Error()}
	j.announce(finding)
	if code == exit.OK {
		code = exit.Internal
	}
	j.report.Findings = append(j.report.Findings, finding)
	j.settle(code)
	return code
}

func (j *Job) announce(f result.Finding) {
	if j.config.Announce != nil {
		j.config.Announce(f)
		return
	}
	event := j.Log.Error()
	if f.Severity == result.Warning {
		event = j.Log.Warn()
	}
	if f.Fix != "" {
		f.Message += "\n" + f.Fix
	}
	event.Msg(f.Message)
}
