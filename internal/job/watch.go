package job

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	lookEvery     = 20 * time.Millisecond
	progressEvery = 10 * time.Second
	// frozenGap between two looks means that this process was stopped or suspended.
	frozenGap = time.Second
)

func interruptions() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	signal.Ignore(syscall.SIGPIPE) // a closed stdout is then an error, and the files are still written
	return signals
}

// watch is the watchdog. It calls neither NCCL nor CUDA, so nothing that blocks in them can hold it up.
func (j *Job) watch(signals <-chan os.Signal) {
	var quietUntil time.Time
	nextProgress := time.Now().Add(progressEvery)
	for !j.ending.Load() {
		before := time.Now()
		time.Sleep(lookEvery)
		if time.Since(before) > frozenGap {
			j.Tick()
			time.Sleep(300 * time.Millisecond) // to hear first whether the job ended meanwhile
		}
		select {
		case s := <-signals:
			if code := exit.Code(j.verdict.Load()); code != exit.OK && !j.ending.Load() {
				j.keepFailure(code)
			}
			number := s.(syscall.Signal)
			if j.failure.CompareAndSwap(nil, &failure{Code: exit.Code(128 + number), Message: signalNames[number]}) {
				quietUntil = time.Time{}
			}
		default:
		}
		stalled := j.config.Timeout > 0 && j.idle() >= j.config.Timeout
		if (stalled || j.failure.Load() != nil || j.alarmed.Load()) && time.Now().After(quietUntil) {
			quietUntil = time.Now().Add(j.investigate())
		}
		if time.Now().After(nextProgress) && j.launch.Rank == 0 && !j.config.Alone {
			j.logProgress()
			nextProgress = time.Now().Add(progressEvery)
		}
	}
}

var signalNames = map[syscall.Signal]string{syscall.SIGINT: "interrupted by Ctrl-C", syscall.SIGTERM: "told to stop by SIGTERM"}

// investigate ends the job if that falls to this process and there is cause. Otherwise it says when to look again.
func (j *Job) investigate() time.Duration {
	world, own := j.joined.Load(), j.state()
	if world == nil {
		j.endUnheard(own)
	}
	roll := rollCall{world, j.live()}
	interrupted := own.Failure != nil && own.Failure.interrupted()
	if roll.lowerRankAnswers(own.Failure != nil || j.alarmed.Load(), interrupted) {
		return 1500 * time.Millisecond
	}
	if interrupted {
		j.endInterrupted(roll, own)
	}
	ras := j.askRAS()
	states, outranked := roll.take(j.state)
	if outranked {
		return time.Second
	}
	scene := j.scene(states)
	if scene.failed() {
		j.end(scene.failures())
	}
	if idle := scene.leastIdle(); j.config.Timeout == 0 || idle < j.config.Timeout {
		j.alarmed.Store(false)
		return min(j.config.Timeout-idle, time.Second)
	}
	finding := scene.stall(j.config.Timeout)
	if text := <-ras; text != "" {
		finding.Message += "\n" + text
	}
	j.end(exit.Timeout, []result.Finding{finding})
	return 0
}

// endUnheard ends a process that cannot reach the others: MPI is starting or finishing, or there is none.
func (j *Job) endUnheard(own state) {
	f := own.Failure
	finding := result.Finding{Severity: result.Error}
	if f == nil {
		host, _ := os.Hostname()
		f = &failure{Code: exit.Timeout, Message: fmt.Sprintf("rank %d on %s made no progress for %s in %s", j.launch.Rank, host, j.config.Timeout, own.doing())}
		finding.Fix = "No roll call is possible here: a rank that prints no such line is the one that holds the others up."
	}
	finding.Kind, finding.Message = f.kind(), f.Message
	j.beginEnding(f.Code)
	if j.launch.Rank == 0 {
		j.conclude(f.Code, []result.Finding{finding})
	} else if !f.interrupted() {
		j.announce(finding)
	}
	if j.launch.Size > 1 {
		time.Sleep(time.Second) // the first exit ends the job, and the others have a line to print
	}
	os.Exit(int(f.Code))
}
