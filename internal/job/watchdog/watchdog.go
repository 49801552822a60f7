// Package watchdog ends a job that has failed, stalled or been signaled, and names who is at fault.
//
// Every process has a watchdog. One that sees trouble asks whether a lower process is alive. The lowest that is takes
// a roll call, tells the others to report nothing, reports for all, and aborts the job.
// A watchdog calls neither NCCL nor CUDA, so nothing that blocks in them can hold it up.
package watchdog

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Job is what a watchdog needs of the job that it watches. It calls these from goroutines of its own.
type Job interface {
	// RanksOf gives the NCCL ranks of a process.
	RanksOf(process int) []result.Rank
	// RecentWarnings gives NCCL's warnings that no error has carried yet.
	RecentWarnings() string
	// Writing names the outputs that this process is writing, if any.
	Writing() string
	// Differences describes how the ranks' settings or releases of NCCL differ, as far as this process knows.
	Differences() []string
	// AskRAS gives what NCCL's RAS service says of the job before ctx ends.
	AskRAS(ctx context.Context) string
	// Announce prints a finding, and saves nothing.
	Announce(result.Finding)
	// SetMinority says that most of the job cannot be reached, and so may be concluding it too.
	SetMinority(bool)
	// Conclude saves and prints the results, with the findings that ended the job, and gives the exit code.
	Conclude(code exit.Code, findings []result.Finding) exit.Code
	// Verdict is the exit code so far. It is OK until the job has been concluded with another.
	Verdict() exit.Code
	// AwaitConclusion returns once a Conclude in progress has finished.
	AwaitConclusion()
}

// Config is what a watchdog watches, and for how long.
type Config struct {
	Job    Job
	Launch bootstrap.Launch
	// Timeout is how long the job may go without progress; 0 is for ever.
	Timeout time.Duration
	// Unsupervised reports that no launcher can be relied on to end this process when the others have gone.
	// It is called only after Join.
	Unsupervised func() bool
	// OutlivesLosses says that the others can go on without this process, and would blame its host.
	OutlivesLosses bool
	// Leave ends this process alone. It does not return.
	Leave func()
	// Exit ends this process. It does not return.
	Exit func(code int)
}

// Watchdog watches one process of a job.
type Watchdog struct {
	Progress
	config Config

	// world is set while roll calls work: after MPI has started, and until it finishes.
	world   atomic.Pointer[bootstrap.World]
	members atomic.Pointer[[]int]
	// failure is why this process wants the job ended. pending is a failure that it is still trying to agree on.
	failure, pending atomic.Pointer[Failure]
	// alarmed says that another process has asked this one to take the roll.
	alarmed atomic.Bool
	// ending says that this process or another has taken on the report, or that this one was excluded.
	ending atomic.Bool
	// excluded says that the job goes on without this process.
	excluded atomic.Bool
	// extension is a time.Duration that is added to the timeout.
	extension atomic.Int64
	// terminatedAt is when this process began to wait for the others to get SIGTERM too. Only Watch uses it.
	terminatedAt time.Time
}

// New makes a watchdog, which does nothing until Watch or Join.
func New(config Config) *Watchdog { return &Watchdog{config: config} }

// Join lets the watchdog reach the other processes, and answer them.
func (w *Watchdog) Join(world *bootstrap.World) {
	w.members.Store(new(world.Members()))
	w.world.Store(world)
	world.Answer(w.answer)
}

// Disconnect comes before the world is closed. From then on the watchdog can speak only for its own process.
func (w *Watchdog) Disconnect() { w.world.Store(nil) }

// Fail has the watchdog end the job, whatever the other processes are doing. Only the first failure counts.
func (w *Watchdog) Fail(f *Failure) { w.failure.CompareAndSwap(nil, f) }

// SetPending notes a failure that this process is about to tell the others of, or clears it with nil.
// They may be waiting for this process in some other call, and a roll call must then show why.
func (w *Watchdog) SetPending(f *Failure) { w.pending.Store(f) }

// Extend adds to the timeout, in place of any earlier extension.
func (w *Watchdog) Extend(by time.Duration) { w.extension.Store(int64(by)) }

// Timeout includes the extension.
func (w *Watchdog) Timeout() time.Duration {
	return w.config.Timeout + time.Duration(w.extension.Load())
}

// Ending reports whether the process should do no more work, because the results have been written or soon will be.
func (w *Watchdog) Ending() bool { return w.ending.Load() }

// State is what this process would answer to a roll call.
func (w *Watchdog) State() State {
	state := w.state()
	state.Failure = cmp.Or(w.failure.Load(), w.pending.Load())
	state.Writing = w.config.Job.Writing()
	return state
}

// Blame turns the states of all members, of which at least one has a failure, into an exit code and findings.
func (w *Watchdog) Blame(states map[int]State) (exit.Code, []result.Finding) {
	return w.snapshot(states).failures()
}

const (
	lookEvery = 20 * time.Millisecond
	// suspendedGap between two looks means that this process was stopped or suspended, and has now been continued.
	suspendedGap = time.Second
	// catchUp is how long such a process then listens, to learn whether the job ended meanwhile.
	catchUp = 300 * time.Millisecond
	// waitForRAS is how long a report waits for NCCL's own account of a stall.
	waitForRAS = time.Second
)

// Watch looks for a failure, a stall or a signal, until ctx ends or the job does.
func (w *Watchdog) Watch(ctx context.Context, signals <-chan os.Signal) {
	var nextInvestigation time.Time
	for !w.Ending() && ctx.Err() == nil {
		w.sleep()
		select {
		case signal := <-signals:
			if w.interrupt(signal.(syscall.Signal)) {
				nextInvestigation = time.Time{}
			}
		default:
		}
		trouble := w.isPastDeadline(w.idle()) || w.failure.Load() != nil || w.alarmed.Load()
		if trouble && time.Now().After(nextInvestigation) {
			pause := w.investigate()
			nextInvestigation = time.Now().Add(pause)
		}
	}
	if w.excluded.Load() && w.config.Unsupervised() {
		w.awaitOthersEnd(ctx, signals)
	}
}

// sleep waits for the next look. Time that the process spent suspended does not count against the deadline.
func (w *Watchdog) sleep() {
	before := time.Now()
	time.Sleep(lookEvery)
	if time.Since(before) > suspendedGap {
		w.Tick()
		time.Sleep(catchUp)
	}
}

func (w *Watchdog) isPastDeadline(idle time.Duration) bool {
	return w.config.Timeout > 0 && idle >= w.Timeout()
}

// interrupt makes a signal this process's failure, and reports whether it did. Any earlier failure stands, except that
// Ctrl-C replaces SIGTERM, for which this host could be blamed.
func (w *Watchdog) interrupt(signal syscall.Signal) bool {
	if code := w.config.Job.Verdict(); code != exit.OK && !w.Ending() {
		w.exitWithVerdict(code)
	}
	message := "told to stop by SIGTERM"
	if signal == syscall.SIGINT {
		message = "interrupted by Ctrl-C"
	}
	var replaced *Failure
	if earlier := w.failure.Load(); signal == syscall.SIGINT && earlier.isSignal(syscall.SIGTERM) {
		replaced = earlier
	}
	return w.failure.CompareAndSwap(replaced, &Failure{Code: exit.Code(exit.SignalBase + signal), Message: message})
}

// investigate ends the job, if there is cause and it falls to this process. Otherwise it says when to look again.
func (w *Watchdog) investigate() time.Duration {
	world, own := w.world.Load(), w.State()
	if world == nil {
		w.endWithoutRollCall(own)
		return 0
	}

	if own.Failure.isSignal(syscall.SIGTERM) && w.config.OutlivesLosses {
		return w.investigateTermination(world, own)
	}
	interrupted := own.Failure != nil && IsInterruption(own.Failure.Code)
	question, wait := byte(askPresent), waitForLower
	if own.Failure != nil || w.alarmed.Load() {
		question = askAlarm
	}
	if interrupted {
		wait = waitWhenSignaled
	}
	if w.lowerAnswers(world, question, wait) {
		return waitForAll
	}
	if interrupted {
		w.endInterrupted(own)
		return 0
	}

	ras := w.askRAS()
	roll, lowest := w.takeRoll(world)
	switch {
	case !lowest:
		return time.Second
	case roll.anyFailed():
		w.End(roll.failures())
		return 0
	case !w.isPastDeadline(roll.leastIdle()): // Some other process is still at work.
		w.alarmed.Store(false)
		return min(w.Timeout()-roll.leastIdle(), time.Second)
	}
	finding := roll.stall(w.Timeout())
	if text := <-ras; text != "" {
		finding.Message += "\n" + text
	}
	w.End(exit.Timeout, []result.Finding{finding})
	return 0
}

// investigateTermination is investigate after SIGTERM, in a job that could go on without this process and blame its
// host. The signal may be on its way to the whole job, so the process first waits for a lower one to get it too.
func (w *Watchdog) investigateTermination(world *bootstrap.World, own State) time.Duration {
	if w.terminatedAt.IsZero() {
		w.terminatedAt = time.Now()
	}
	alone := time.Since(w.terminatedAt) > waitForOthersSignal

	question := byte(askPresent)
	if alone && !w.config.Unsupervised() { // A launcher would end the whole job if this process left.
		question = askAlarm
	}
	switch {
	case !w.lowerAnswers(world, question, waitWhenSignaled):
		w.endInterrupted(own)
		return 0
	case !alone:
		return waitWhenSignaled
	case w.config.Unsupervised() && !w.Ending():
		w.config.Leave()
	}
	return waitForAll
}

// askRAS starts the question, so that its wait overlaps that of the roll call.
func (w *Watchdog) askRAS() <-chan string {
	text := make(chan string, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), waitForRAS)
		defer cancel()
		text <- w.config.Job.AskRAS(ctx)
	}()
	return text
}
