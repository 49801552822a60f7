package job

import (
	"context"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// arrivalWait is how long the members of these tests wait for each other.
const arrivalWait = time.Second

// meeting is what each rank got from AwaitTeam, and when the last one did.
type meeting struct {
	present [][]int
	errs    []error
	took    time.Duration
}

// meet has each rank call before, and then AwaitTeam if that gives true. The others stay in the phase that they are in.
func (c *cluster) meet(t *testing.T, before func(*Job) bool) meeting {
	t.Helper()
	m := meeting{present: make([][]int, c.size), errs: make([]error, c.size)}
	c.configure = func(_ int, config *Config) { config.OwnSignals = true } // No watchdog looks, so time is cheap.
	c.run(t, func(j *Job) error {
		rank := j.World.Rank()
		j.Enter(Running, nil)
		whenQuiet(j, func() { time.AfterFunc(time.Minute, func() { c.exits <- exit.Timeout }) })
		started := time.Now()
		if before(j) {
			j.EnterAligned(Recovering)
			present, err := j.AwaitTeam(Recovering, arrivalWait)
			c.mutex.Lock()
			m.present[rank] = present
			m.errs[rank] = err
			m.took = time.Since(started)
			c.mutex.Unlock()
		}
		j.process.block()
		return nil
	})
	return m
}

// lists checks that each of ranks was given just these.
func (m meeting) lists(t *testing.T, ranks ...int) {
	t.Helper()
	for _, rank := range ranks {
		if m.errs[rank] != nil || !slices.Equal(m.present[rank], ranks) {
			t.Errorf("rank %d got %v (%v), want %v", rank, m.present[rank], m.errs[rank], ranks)
		}
	}
}

func TestAllThatComeInTimeGetTheSameList(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		fates := rapid.SliceOfN(rapid.SampledFrom([]string{"comes", "hangs", "stops"}), 2, 24).Draw(r, "fates")
		lateMS := rapid.SliceOfN(rapid.Int64Range(0, arrivalWait.Milliseconds()-1), len(fates), len(fates)).
			Draw(r, "lateMS")
		c := &cluster{size: len(fates)}
		m := c.meet(t, func(j *Job) bool {
			rank := j.World.Rank()
			if fates[rank] == "stops" {
				c.stop(j)
			}
			time.Sleep(time.Duration(lateMS[rank]) * time.Millisecond)
			return fates[rank] == "comes"
		})
		m.lists(t, slices.DeleteFunc(ranksBelow(c.size), func(rank int) bool { return fates[rank] != "comes" })...)
		if t.Failed() {
			r.Fatal("the lists are wrong")
		}
	})
}

func TestAWholeTeamDoesNotWait(t *testing.T) {
	m := (&cluster{size: 5}).meet(t, func(*Job) bool { return true })
	m.lists(t, 0, 1, 2, 3, 4)
	if m.took >= arrivalWait {
		t.Errorf("they met after %s of simulated time, want before the wait is over", m.took)
	}
}

func TestEachSideOfACutListsItself(t *testing.T) {
	c := &cluster{size: 7}
	m := c.meet(t, func(j *Job) bool {
		whenQuiet(j, func() { c.network.Split(0, 3, 4) })
		return true
	})
	m.lists(t, 0, 3, 4)
	m.lists(t, 1, 2, 5, 6)
}

func TestAMemberThatComesAndThenStopsIsAbsent(t *testing.T) {
	c := &cluster{size: 4}
	c.meet(t, func(j *Job) bool {
		switch j.World.Rank() {
		case 1:
			time.AfterFunc(arrivalWait/4, func() { c.stop(j) })
		case 3:
			time.Sleep(arrivalWait / 2)
		}
		return true
	}).lists(t, 0, 2, 3)
}

func TestAnotherTakesTheRollIfTheLowestStopsAfterItWasFound(t *testing.T) {
	c := &cluster{size: 5}
	c.meet(t, func(j *Job) bool {
		if j.World.Rank() == 0 {
			time.Sleep(arrivalWait / 2)
			time.AfterFunc(arrivalWait*3/4, func() { c.stop(j) })
		}
		return j.World.Rank() != 4
	}).lists(t, 1, 2, 3)
}

func TestTheWaitEndsIfTheLowestHangsInThePhase(t *testing.T) {
	m := (&cluster{size: 3, injected: "hang:0:recovery"}).meet(t, func(*Job) bool { return true })
	for rank := 1; rank < 3; rank++ {
		if exit.CodeOf(m.errs[rank]) != exit.Timeout {
			t.Errorf("rank %d got %v (%v), want a timeout", rank, m.present[rank], m.errs[rank])
		}
	}
}

func TestATeamShrinksTwice(t *testing.T) {
	c := &cluster{size: 6}
	var last []int
	c.run(t, func(j *Job) error {
		for _, stuck := range []int{0, 3} {
			j.EnterAligned(Running)
			if j.World.Rank() == stuck {
				j.process.block()
			}
			j.EnterAligned(Recovering)
			present, err := j.AwaitTeam(Recovering, arrivalWait)
			if err != nil {
				return err
			}
			if _, err := j.ContinueWith(context.Background(), present); err != nil {
				return err
			}
		}
		if j.IsLeader() {
			last = j.Team().Members()
		}
		return nil
	}).isReportedBy(1)
	if want := []int{1, 2, 4, 5}; !slices.Equal(last, want) {
		t.Errorf("the last team is %v, want %v", last, want)
	}
}
