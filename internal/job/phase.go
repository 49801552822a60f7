package job

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// Phase is a kind of work. Its name appears in messages and traces, and says where to inject a fault.
type Phase string

// The phases, in the order that a benchmark meets them.
const (
	StartingMPI  Phase = "mpi-start"
	Exchanging   Phase = "exchange"
	Opening      Phase = "devices"
	Connecting   Phase = "init"
	Allocating   Phase = "allocation"
	Running      Phase = "collective"
	Checking     Phase = "check"
	Recovering   Phase = "recovery"
	TearingDown  Phase = "teardown"
	FinishingMPI Phase = "mpi-finish"
)

// The phases in which a GPU is tested by itself.
const (
	Multiplying   Phase = "product"
	TestingMemory Phase = "memory"
	Loading       Phase = "load"
)

func phaseNames() (names []string) {
	for _, phase := range []Phase{
		StartingMPI, Exchanging, Opening, Connecting, Allocating,
		Running, Checking, Recovering, TearingDown, FinishingMPI,
		Multiplying, TestingMemory, Loading,
	} {
		names = append(names, string(phase))
	}
	return names
}

// Enter starts a step. All processes take the same steps, so that the watchdog can tell which one is behind.
// detail says what the step works on, and may be nil. Once the job is being ended, Enter does not return.
func (j *Job) Enter(phase Phase, detail fmt.Stringer) { j.EnterFor(inject.Raise, phase, detail) }

// EnterFor is Enter for a step that a child process takes. An injected stop or kill goes to signal.
func (j *Job) EnterFor(signal func(syscall.Signal), phase Phase, detail fmt.Stringer) {
	j.blockIfEnding()
	j.watchdog.Enter(string(phase), detail)
	calltrace.EnterPhase(string(phase), detail)
	if hang := j.faults.Enter(string(phase), signal); hang {
		j.watchdog.StepBack()
		j.process.block()
	}
}

func (j *Job) blockIfEnding() {
	if j.watchdog.Ending() {
		j.process.block()
	}
}

// EnterAligned is Enter for a step that all processes come to after each has taken steps of its own.
func (j *Job) EnterAligned(phase Phase) {
	j.watchdog.Align()
	j.Enter(phase, nil)
}

// StandAside says, until the next step, that this process has no part in the work that it waits for. The others are
// then not blamed just for being behind it.
func (j *Job) StandAside() { j.watchdog.StandAside() }

// Tick shows that the work is moving. It is cheap enough for a timed loop.
func (j *Job) Tick() { j.watchdog.Tick() }

// Timeout is how long the job may go without a Tick; 0 is for ever.
func (j *Job) Timeout() time.Duration { return j.config.Timeout }

// Injected reports, once, that an injected fault with this action is due. The caller then makes it happen.
func (j *Job) Injected(action inject.Action) bool { return j.faults.Take(action) }

// SetProgress says how far the whole command has come. total is 0 if it has no end.
func (j *Job) SetProgress(done, total int64) {
	if total > 0 {
		j.percentDone.Store(100 * done / total)
	}
}

// logProgress tells the user of a long job, every 10 s, what it is doing.
func (j *Job) logProgress(ctx context.Context) {
	started := time.Now()
	for range time.Tick(10 * time.Second) {
		if j.watchdog.Ending() || ctx.Err() != nil {
			return
		}
		elapsed := time.Since(started).Round(time.Second)
		text := fmt.Sprintf("%s so far, in %s", elapsed, j.watchdog.State().Activity())
		if percent := j.percentDone.Load(); percent >= 0 {
			text = fmt.Sprintf("%d%% done; %s", percent, text)
		}
		j.Log.Info().Msg(text)
	}
}
