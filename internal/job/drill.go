package job

import (
	"context"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// drillVariable stages faults, as ACTION:RANK:PHASE[:NTH], so that a site can see what each looks like.
const drillVariable = "NCCLRUN_DRILL"

// Drill is a fault that can be staged.
type Drill string

// The first three strike on entering a phase. The work itself asks about the others.
const (
	stop    Drill = "stop"
	kill    Drill = "kill"
	hang    Drill = "hang"
	Fail    Drill = "fail"
	Corrupt Drill = "corrupt"
)

type drill struct {
	action    Drill
	rank      int
	phase     Phase
	remaining int // entries into the phase before it strikes
}

// strikesAfterResults is true of a drill that can only take effect once the results are out.
func (d drill) strikesAfterResults() bool {
	return d.phase == FinishingMPI && d.remaining == 1 && d.action != Fail && d.action != Corrupt
}

type drills struct {
	all  []drill
	rank int
	due  sync.Map // the set of actions whose time has come, and that the work has yet to ask about
	// struck says that a drill took effect in this process.
	struck atomic.Bool
}

func (d *drills) read(text string, rank int) error {
	d.rank = rank
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		parts := append(strings.Split(item, ":"), "1")
		if len(parts) == 4 || len(parts) == 5 {
			one := drill{action: Drill(parts[0]), phase: Phase(parts[2])}
			var err error
			one.rank, err = strconv.Atoi(parts[1])
			one.remaining, _ = strconv.Atoi(parts[3])
			if err == nil && one.remaining > 0 && slices.Contains(phases, one.phase) && slices.Contains([]Drill{stop, kill, hang, Fail, Corrupt}, one.action) {
				d.all = append(d.all, one)
				continue
			}
		}
		return exit.Errorf(exit.Usage, "%s has %q: write ACTION:RANK:PHASE[:NTH], with stop, kill, hang, fail or corrupt, and one of %v", drillVariable, item, phases)
	}
	return nil
}

func (d *drills) enter(phase Phase, fallBehind func()) {
	for i := range d.all {
		one := &d.all[i]
		if one.rank != d.rank || one.phase != phase {
			continue
		}
		if one.remaining--; one.remaining != 0 {
			continue
		}
		switch one.action {
		case stop:
			d.struck.Store(true)
			raise(syscall.SIGSTOP)
		case kill:
			raise(syscall.SIGKILL)
		case hang:
			fallBehind()
			select {}
		default:
			d.due.Store(one.action, nil)
		}
	}
}

// raise signals the calling thread, which would otherwise run on for a moment.
func raise(signal syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), signal) // a thread may signal itself
}

// Injected reports, once, that a staged fault is due.
func (j *Job) Injected(action Drill) bool {
	if len(j.drills.all) == 0 {
		return false
	}
	_, due := j.drills.due.LoadAndDelete(action)
	if due {
		j.drills.struck.Store(true)
	}
	return due
}

// fit refuses a drill for a process that the job does not have.
func (d *drills) fit(processes int) error {
	for _, one := range d.all {
		if one.rank < 0 || one.rank >= processes {
			return exit.Errorf(exit.Usage, "%s names rank %d: give one from 0 to %d", drillVariable, one.rank, processes-1)
		}
	}
	return nil
}

// warnOfIdleDrills is called by every process, since a pass would otherwise suggest that the fault went unnoticed.
func (j *Job) warnOfIdleDrills() error {
	struck, err := OnAny(context.Background(), j.World, j.drills.struck.Load() || slices.ContainsFunc(j.drills.all, drill.strikesAfterResults))
	if err == nil && !struck && len(j.drills.all) > 0 {
		j.Find(result.Finding{
			Severity: result.Warning, Kind: "idle_drill", Message: "the drill never struck, so no fault was staged",
			Fix: "Name a phase that this command enters that often, and an action that applies in it.",
		})
	}
	return err
}
