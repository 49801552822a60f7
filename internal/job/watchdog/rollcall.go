package watchdog

import (
	"context"
	"encoding/json"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// The first byte of a question says what is asked.
const (
	askPresent = iota // Are you alive?
	askAlarm          // The same, and some process has failed, so the lowest live one should take the roll.
	askState          // What is your State?
	askDismiss        // Report nothing: the sender is ending the job. The second byte is the exit code.
	askExclude        // Report nothing: the job goes on without you.
	askPhase          // What phase are you in?
)

// The waits for answers. In a small job they add up to less than the 5 s allowed between a deadline and its report.
const (
	waitForLower     = 600 * time.Millisecond
	waitForAll       = 1500 * time.Millisecond
	waitForDismissal = 100 * time.Millisecond
	// waitWhenSignaled is short because the launcher's SIGKILL follows its SIGTERM within a second.
	waitWhenSignaled = 200 * time.Millisecond
)

// smallJob is the most members for which those waits are enough.
const smallJob = 512

// scaled lengthens a wait by as much again for each doubling of the members beyond smallJob. One process may have to
// hear from them all, and over TCP to connect to each first.
func (w *Watchdog) scaled(wait time.Duration) time.Duration {
	doublings := bits.Len(uint((len(w.Members()) - 1) / smallJob))
	return wait * time.Duration(1+doublings)
}

// LongestRollCall is the most time that LowerInPhase and then InPhase take on any member.
func (w *Watchdog) LongestRollCall() time.Duration {
	rounds := len(searchRounds(w.Members()))
	return w.scaled(time.Duration(rounds)*waitForLower + waitForAll)
}

// exitWhenDismissed is how long a dismissed process waits for the launcher to end it, before it ends itself.
const exitWhenDismissed = 20 * time.Second

// answer replies to another process's question.
func (w *Watchdog) answer(_ int, question []byte) []byte {
	switch question[0] {
	case askAlarm:
		w.alarmed.Store(true)
	case askState:
		state := w.State()
		if w.isPastDeadline(state.Idle) {
			state.Warnings = w.config.Job.RecentWarnings()
		}
		reply, _ := json.Marshal(state) // Strings and numbers always encode.
		return reply
	case askPhase:
		phase, _ := w.Current()
		return []byte(phase)
	case askDismiss:
		w.ending.Store(true)
		w.exitAfter(exitWhenDismissed, exit.Code(question[1]))
	case askExclude:
		w.excluded.Store(true)
		w.ending.Store(true)
	}
	return nil
}

// ask puts a question to some processes, and gives the replies that come in time.
func ask(world *bootstrap.World, processes []int, wait time.Duration, question ...byte) map[int][]byte {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	replies, _ := world.RollCall(ctx, processes, question) // After an error, the rest count as missing.
	return replies
}

// statesOf gives the states of those of processes that answer.
func statesOf(world *bootstrap.World, processes []int, wait time.Duration) map[int]State {
	states := map[int]State{}
	for process, reply := range ask(world, processes, wait, askState) {
		var state State
		if json.Unmarshal(reply, &state) == nil {
			states[process] = state
		}
	}
	return states
}

// takeRoll finds the state of every member. It gives up, with false, if a lower one answers after all.
func (w *Watchdog) takeRoll(world *bootstrap.World) (snapshot, bool) {
	wait := w.scaled(waitForAll)
	present := slices.Sorted(maps.Keys(ask(world, w.Members(), wait, askPresent)))
	if len(present) > 0 && present[0] < world.Rank() {
		return snapshot{}, false
	}
	// The states are asked for separately, since they would have aged during the wait for the missing.
	states := statesOf(world, present, wait)
	states[world.Rank()] = w.State()
	roll := w.snapshot(states)
	w.config.Job.SetMinority(!IsMajority(roll.present, w.Members()))
	return roll, true
}

func (w *Watchdog) snapshot(states map[int]State) snapshot {
	s := newSnapshot(states, w.Members(), w.config.Job.RanksOf)
	s.differences = w.config.Job.Differences()
	return s
}

// IsMajority reports whether some of members, both in order, are over half of them, or half with the first among them.
// When a job is cut in two, that holds for at most one side.
func IsMajority(some, members []int) bool {
	return 2*len(some) > len(members) || 2*len(some) == len(members) && some[0] == members[0]
}

// Members lists, in order, the processes that have not been excluded. The caller does not change the list.
func (w *Watchdog) Members() []int { return *w.members.Load() }

// ExcludeAllBut excludes every process that is not among members, a sorted list. All of those call it.
// The excluded are told to report nothing, and are neither waited for nor blamed from then on.
func (w *Watchdog) ExcludeAllBut(members []int) {
	excluded := slices.DeleteFunc(slices.Clone(w.Members()), func(process int) bool {
		_, kept := slices.BinarySearch(members, process)
		return kept
	})
	w.members.Store(new(slices.Clone(members)))
	if world := w.world.Load(); world.Rank() == members[0] {
		ask(world, excluded, 0, askExclude)
	}
}

// InPhase takes a roll call of processes, and lists in order those that answer from a phase. The caller is among them.
// It takes two messages for each process, so one member calls it for all.
func (w *Watchdog) InPhase(processes []int, phase string) []int {
	world := w.world.Load()
	there := append(answerFromPhase(world, processes, w.scaled(waitForAll), phase), world.Rank())
	slices.Sort(there)
	return there
}

// answerFromPhase lists, in no order, those of processes that answer in time that they are in a phase.
func answerFromPhase(world *bootstrap.World, processes []int, wait time.Duration, phase string) (there []int) {
	for process, reply := range ask(world, processes, wait, askPhase) {
		if string(reply) == phase {
			there = append(there, process)
		}
	}
	return there
}
