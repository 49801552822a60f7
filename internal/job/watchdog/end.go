package watchdog

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// exitIfStuckWriting ends a process that cannot even write its results, as on a file system that hangs.
	exitIfStuckWriting = 15 * time.Second
	// exitIfStuckAborting ends one whose MPI_Abort waits for a host that is cut off.
	exitIfStuckAborting = 2 * time.Second
	// waitForOthersToPrint is the time that other processes get to print a line, since the first exit ends the job.
	waitForOthersToPrint = time.Second
	// waitForOthersSignal is how much later than one process the rest of a job may be told to stop.
	waitForOthersSignal = 2 * time.Second
	// askWhenExcluded is how often an excluded process asks whether the job still runs, and how long it waits to hear.
	askWhenExcluded = 3 * time.Second
)

func (w *Watchdog) exitAfter(wait time.Duration, code exit.Code) {
	time.AfterFunc(wait, func() { w.config.Exit(int(code)) })
}

// beginEnding takes on the report. It gives false if someone else already has.
func (w *Watchdog) beginEnding(code exit.Code) bool {
	if w.ending.Swap(true) {
		return false
	}
	w.exitAfter(exitIfStuckWriting, abortCode(code))
	return true
}

// abortCode is the code with which to abort. It is never 0, since a job that is aborted has not ended well.
func abortCode(code exit.Code) exit.Code { return max(code, exit.Internal) }

// End reports for the whole job, and has the launcher stop it. It returns only if the job is already being ended.
func (w *Watchdog) End(code exit.Code, findings []result.Finding) {
	world := w.world.Load()
	if world == nil || !w.beginEnding(code) {
		return
	}
	// The launcher will signal the others, and they must not report that as well.
	ask(world, world.Members(), w.scaled(waitForDismissal), askDismiss, byte(abortCode(code)))
	code = w.config.Job.Conclude(code, findings)
	w.abort(world, abortCode(code))
}

// endInterrupted saves the results before anything else, since the launcher's SIGKILL is close behind its SIGTERM.
// A launcher also sends that signal when a rank has died, so the dismissal doubles as a roll call.
// It does nothing if the job has ended in order meanwhile, since the report is then written.
func (w *Watchdog) endInterrupted(own State) {
	world, code := w.world.Load(), own.Failure.Code
	if world == nil || !w.beginEnding(code) {
		return
	}
	var roll snapshot
	var dismissing sync.WaitGroup
	dismissing.Go(func() {
		states := map[int]State{world.Rank(): own}
		for process := range ask(world, w.Members(), waitWhenSignaled, askDismiss, byte(code)) {
			states[process] = State{}
		}
		roll = w.snapshot(states)
	})
	if w.config.Unsupervised() { // There is time to learn whether this host is cut off from others that go on.
		dismissing.Wait()
		w.config.Job.SetMinority(!IsMajority(roll.present, w.Members()))
	}
	interruption := own.Failure.Finding()
	interruption.Message += " in " + own.Activity()
	w.config.Job.Conclude(code, []result.Finding{interruption})

	dismissing.Wait()
	if len(roll.missing) > 0 {
		message := roll.name(roll.missing) + " did not answer, and may have died first"
		warning := roll.blame(roll.missing, result.NoAnswer, message)
		warning.Severity = result.Warning
		w.config.Job.Conclude(code, []result.Finding{warning})
	}
	w.abort(world, code)
}

func (w *Watchdog) abort(world *bootstrap.World, code exit.Code) {
	w.exitAfter(exitIfStuckAborting, code)
	world.Abort(int(code))
}

// awaitOthersEnd ends an excluded process at a signal, or once none of the first members answers.
// If it exited sooner, a launcher such as torchrun would end the job that goes on without it.
func (w *Watchdog) awaitOthersEnd(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-signals:
			w.config.Exit(exit.SignalBase + int(signal.(syscall.Signal)))
		case <-time.After(askWhenExcluded):
			members, wait := w.Members(), w.scaled(askWhenExcluded)
			if len(ask(w.world.Load(), members[:min(len(members), 64)], wait, askPresent)) == 0 {
				w.config.Exit(int(exit.Timeout))
			}
		}
	}
}

// exitWithVerdict ends a process that is signaled after the job has failed, as a launcher does once the first rank
// has exited. The results stay as they are.
func (w *Watchdog) exitWithVerdict(code exit.Code) {
	w.exitAfter(exitIfStuckWriting, code)
	w.config.Job.AwaitConclusion()
	w.config.Exit(int(code))
}

// endWithoutRollCall ends a process that cannot reach the others: MPI is starting or finishing, or there is none.
func (w *Watchdog) endWithoutRollCall(own State) {
	launch := w.config.Launch
	failure, fix := own.Failure, ""
	if failure == nil {
		host, _ := os.Hostname()
		failure = &Failure{Code: exit.Timeout, Message: fmt.Sprintf("rank %d on %s made no progress for %s in %s",
			launch.Rank, host, w.config.Timeout, own.Activity())}
		fix = "No roll call is possible here. If some rank prints no such line, look at its host. If all print one, " +
			"look for a firewall or a wrong interface between the hosts. With --hosts, ncclrun names the absent."
		if own.Writing != "" {
			failure.Message += ", and is waiting to write " + own.Writing
			fix = stalledOutputFix
		}
	} else if failure.isSignal(syscall.SIGTERM) && launch.Size > 1 {
		fix = "A launcher also sends this signal when a rank has died. No roll call is possible in " +
			own.Activity() + ", so only the launcher can name that rank."
	}
	finding := failure.Finding()
	finding.Fix = fix
	if !w.beginEnding(failure.Code) {
		return
	}

	if launch.Rank == 0 {
		w.config.Job.Conclude(failure.Code, []result.Finding{finding})
	} else if !IsInterruption(failure.Code) {
		w.config.Job.Announce(finding)
	}
	if launch.Size > 1 {
		time.Sleep(waitForOthersToPrint)
	}
	w.config.Exit(int(failure.Code))
}
