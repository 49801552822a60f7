package job

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// Phase is a kind of work, named for messages, drills and traces.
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

var phases = []Phase{StartingMPI, Exchanging, Opening, Connecting, Allocating, Running, Checking, Recovering, TearingDown, FinishingMPI}

type progress struct {
	ticks atomic.Uint64

	mutex       sync.Mutex
	phase       Phase
	detail      fmt.Stringer
	step        uint64
	done, total int64
	seenTicks   uint64
	seenAt      time.Time
}

// Enter starts a step. All processes take the same steps, so the one that has taken fewest is the one behind.
// detail may be nil.
func (j *Job) Enter(phase Phase, detail fmt.Stringer) {
	if j.ending.Load() {
		select {} // the results have been written, or soon will be
	}
	p := &j.progress
	p.mutex.Lock()
	p.phase, p.detail, p.step = phase, detail, p.step+1
	p.mutex.Unlock()
	j.Tick()
	calltrace.EnterPhase(string(phase), detail)
	if j.faults.Enter(string(phase)) {
		p.fallBehind()
		select {}
	}
}

// Rejoin is Enter for a step that all processes come to after each has gone its own way.
func (j *Job) Rejoin(phase Phase) {
	j.progress.mutex.Lock()
	j.progress.step |= 1<<32 - 1
	j.progress.mutex.Unlock()
	j.Enter(phase, nil)
}

// fallBehind puts a process that a drill holds up just short of the step.
func (p *progress) fallBehind() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.step--
}

// Tick shows that the work is moving. It is cheap enough for a timed loop.
func (j *Job) Tick() { j.progress.ticks.Add(1) }

// SetProgress says how far the whole command has come. total is 0 if it has no end.
func (j *Job) SetProgress(done, total int64) {
	j.progress.mutex.Lock()
	defer j.progress.mutex.Unlock()
	j.progress.done, j.progress.total = done, total
}

// Timeout is how long the job may go without a Tick; 0 is for ever.
func (j *Job) Timeout() time.Duration { return j.config.Timeout }

// state is a process's answer to a roll call.
type state struct {
	Phase    Phase
	Detail   string
	Step     uint64
	Idle     time.Duration
	Failure  *failure `json:",omitempty"`
	Warnings string   `json:",omitempty"`
}

func (s state) doing() string {
	if s.Detail == "" {
		return "phase " + string(s.Phase)
	}
	return fmt.Sprintf("phase %s (%s)", s.Phase, s.Detail)
}

func (j *Job) state() state {
	p := &j.progress
	p.mutex.Lock()
	defer p.mutex.Unlock()
	s := state{Phase: p.phase, Step: p.step, Idle: p.idle(), Failure: cmp.Or(j.failure.Load(), j.pending.Load())}
	if p.detail != nil {
		s.Detail = p.detail.String()
	}
	return s
}

// idle needs the mutex. It dates a tick from when it is first seen, which the watchdog keeps close.
func (p *progress) idle() time.Duration {
	if ticks := p.ticks.Load(); ticks != p.seenTicks || p.seenAt.IsZero() {
		p.seenTicks, p.seenAt = ticks, time.Now()
	}
	return time.Since(p.seenAt)
}

func (j *Job) idle() time.Duration {
	j.progress.mutex.Lock()
	defer j.progress.mutex.Unlock()
	return j.progress.idle()
}

func (j *Job) logProgress() {
	j.progress.mutex.Lock()
	done, total := j.progress.done, j.progress.total
	j.progress.mutex.Unlock()
	text := fmt.Sprintf("%s so far, in %s", time.Since(j.report.Started).Round(time.Second), j.state().doing())
	if total > 0 {
		text = fmt.Sprintf("%d%% done; %s", 100*done/total, text)
	}
	j.Log.Info().Msg(text)
}

func (p *progress) currentDetail() fmt.Stringer {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.detail
}
