package job

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/inspect/ras"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// What one process can put to another. The first byte of a question says which.
const (
	askPresent = iota
	askAlarm   // someone has failed, so the lowest live rank should take the roll
	askState
	askDismiss // the job's end is in hand; the second byte is its exit code
	askExclude // the job goes on without you
)

// These add up to less than the 5 s allowed between a deadline and its report.
const (
	waitForLower     = 600 * time.Millisecond
	waitForAll       = 1500 * time.Millisecond
	waitWhenSignaled = 200 * time.Millisecond // the launcher's SIGKILL follows within a second
	waitForRAS       = time.Second
	// lingerDismissed is how long a dismissed process waits for the launcher to end it, before it ends itself.
	lingerDismissed = 20 * time.Second
)

func (j *Job) answer(_ int, question []byte) []byte {
	switch question[0] {
	case askAlarm:
		j.alarmed.Store(true)
	case askState:
		s := j.state()
		if log := j.ncclLog; log != nil && j.config.Timeout > 0 && s.Idle >= j.config.Timeout {
			s.Warnings = log.Recent(j.peers.Load())
		}
		reply, _ := json.Marshal(s) // plain data
		return reply
	case askDismiss:
		j.ending.Store(true)
		exitAfter(lingerDismissed, exit.Code(question[1]))
	case askExclude:
		j.ending.Store(true)
	}
	return []byte{0}
}

// rollCall is the processes that are still meant to be in the job, in order.
type rollCall struct {
	world *bootstrap.World
	live  []int
}

func (r rollCall) ask(ranks []int, wait time.Duration, question ...byte) map[int][]byte {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	replies, _ := r.world.RollCall(ctx, ranks, question) // after an error, all are missing
	return replies
}

// lowerRankAnswers asks ever more of the lower ranks, so that a large job does not have all asking all.
func (r rollCall) lowerRankAnswers(alarm, hurry bool) bool {
	lower := r.live[:max(0, slices.Index(r.live, r.world.Rank()))]
	question, wait := byte(askPresent), waitForLower
	if alarm {
		question = askAlarm
	}
	if hurry {
		wait = waitWhenSignaled
	}
	asked := 0
	for _, most := range []int{1, 64, len(lower)} {
		if most = min(most, len(lower)); most > asked && len(r.ask(lower[:most], wait, question)) > 0 {
			return true
		}
		asked = max(asked, most)
	}
	return false
}

// statesOf leaves out the processes that do not answer.
func (r rollCall) statesOf(processes []int) map[int]state {
	states := map[int]state{}
	for rank, reply := range r.ask(processes, waitForAll, askState) {
		var s state
		if json.Unmarshal(reply, &s) == nil {
			states[rank] = s
		}
	}
	return states
}

// take gives the state of every process that answers. outranked says that a lower one did after all.
func (r rollCall) take(own func() state) (states map[int]state, outranked bool) {
	present := slices.Sorted(maps.Keys(r.ask(r.live, waitForAll, askPresent)))
	if len(present) > 0 && present[0] < r.world.Rank() {
		return nil, true
	}
	// Asked apart, since the states would have aged during the wait for the missing.
	states = r.statesOf(present)
	states[r.world.Rank()] = own()
	return states, false
}

func (j *Job) askRAS() <-chan string {
	text := make(chan string, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), waitForRAS)
		defer cancel()
		text <- ras.OwnJob(ctx, j.settings.Get("NCCL_RAS_ADDR"))
	}()
	return text
}

// live lists the processes that have not been excluded.
func (j *Job) live() []int {
	all := j.World.Members()
	if gone := j.excluded.Load(); gone != nil {
		all = slices.DeleteFunc(all, func(rank int) bool {
			_, found := slices.BinarySearch(*gone, rank)
			return found
		})
	}
	return all
}

// Exclude lets the job go on without some processes, which every other one names. It must then end by Leave.
func (j *Job) Exclude(processes []int) {
	gone := slices.Clone(processes)
	if before := j.excluded.Load(); before != nil {
		gone = append(gone, *before...)
	}
	slices.Sort(gone)
	j.excluded.Store(&gone)
	if j.IsLeader() {
		rollCall{world: j.World}.ask(processes, 0, askExclude)
	}
}

// InPhase takes a roll call, and lists in order those of processes that answer from a phase. This one counts as there.
func (j *Job) InPhase(processes []int, phase Phase) []int {
	there := []int{j.World.Rank()}
	for rank, s := range (rollCall{world: j.World}).statesOf(processes) {
		if s.Phase == phase {
			there = append(there, rank)
		}
	}
	slices.Sort(there)
	return there
}
