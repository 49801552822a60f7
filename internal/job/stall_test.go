package job

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// reportWithin is the time allowed between a deadline and the job's end.
const reportWithin = 5 * time.Second

// stopping runs one healthy step, stops some ranks, and has the others wait for them in a second step.
func (c *cluster) stopping(t *testing.T, stopped ...int) outcome {
	t.Helper()
	return c.run(t, func(j *Job) error {
		if err := step(j, Connecting); err != nil {
			return err
		}
		time.Sleep(time.Millisecond) // Every message of that step has been sent by then.
		if slices.Contains(stopped, j.World.Rank()) {
			c.stop(j)
		}
		return step(j, Running)
	})
}

func TestStoppedRanksAreNamedByTheLowestLiveOne(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		// At least three ranks stay alive, so they are on several hosts, and cannot be the ones that are cut off.
		size := rapid.IntRange(4, 12).Draw(r, "size")
		stopped := rapid.SliceOfNDistinct(rapid.IntRange(0, size-1), 1, size-3, rapid.ID).Draw(r, "stopped")
		slices.Sort(stopped)
		lowestLive := 0
		for slices.Contains(stopped, lowestLive) {
			lowestLive++
		}

		const brief = 2 * time.Second // Simulating fewer of the watchdog's looks makes each case quick.
		c := &cluster{size: size, configure: func(_ int, config *Config) { config.Timeout = brief }}
		o := c.stopping(t, stopped...)
		o.exitsWith(exit.Timeout).isReportedBy(lowestLive).blames("did not answer the roll call", stopped...)
		if o.took < brief || o.took > brief+reportWithin {
			t.Errorf("the job ended after %s, want within %s after the deadline of %s", o.took, reportWithin, brief)
		}
		if t.Failed() {
			r.Fatalf("ranks %v of %d were stopped", stopped, size)
		}
	})
}

func TestALargeJobReportsWithFewMessages(t *testing.T) {
	const size = 512
	c := &cluster{size: size, configure: func(_ int, config *Config) { config.Timeout = time.Second }}
	c.stopping(t, 300).exitsWith(exit.Timeout).isReportedBy(0).blames("did not answer", 300)
	messages := 0
	for rank := range size {
		messages += c.network.Sent(rank).Messages
	}
	if messages > 40*size {
		t.Errorf("%d ranks sent %d messages, want at most 40 for each", size, messages)
	}
}

func TestARankThatHangsIsNamedAsBehind(t *testing.T) {
	o := (&cluster{size: 4, injected: "hang:2:collective"}).stopping(t)
	o.exitsWith(exit.Timeout).isReportedBy(0).blames("fell behind in phase collective", 2)
}

func TestNoRankIsBlamedWhenAllWaitInOneStep(t *testing.T) {
	o := (&cluster{size: 4}).run(t, func(j *Job) error {
		j.Enter(Running, nil)
		j.process.block()
		return nil
	})
	o.exitsWith(exit.Timeout).blames("every rank is alive and waits in phase collective")
}

func TestOneRankThatStillWorksKeepsTheJobAlive(t *testing.T) {
	o := (&cluster{size: 4}).run(t, func(j *Job) error {
		for i := 0; i < 6 && j.World.Rank() == 3; i++ {
			time.Sleep(timeout / 2)
			j.Tick()
		}
		return step(j, Running)
	})
	o.exitsWith(exit.OK)
}

func TestAFailureThatCannotBeAgreedIsStillReported(t *testing.T) {
	o := (&cluster{size: 3}).run(t, func(j *Job) error {
		j.Enter(Connecting, nil)
		if j.World.Rank() == 1 {
			return j.Agree(exit.Errorf(exit.NCCL, "it broke"))
		}
		j.process.block() // The others wait for rank 1 inside NCCL.
		return nil
	})
	o.exitsWith(exit.NCCL).blames("it broke", 1)
}

func TestAStallWithNoRollCallIsReportedByEachRank(t *testing.T) {
	o := (&cluster{size: 3, injected: "hang:1:mpi-start"}).stopping(t).exitsWith(exit.Timeout).isReportedBy(0)
	if len(o.announced) != 3 {
		t.Errorf("want a line from each rank, got %+v", o.announced)
	}
}

func TestALargeJobMayTakeLongerWhileItConnects(t *testing.T) {
	const ranks = 256 // so the timeout is tripled
	standStill := func(connecting, later time.Duration) outcome {
		return (&cluster{size: 2}).run(t, func(j *Job) error {
			wait := func(howLong time.Duration) {
				select {
				case <-time.After(howLong):
				case <-j.process.lifetime.Done():
				}
			}
			connected := j.AllowConnecting(ranks)
			wait(connecting)
			connected()
			wait(later)
			return step(j, Running)
		})
	}
	standStill(timeout*5/2, timeout/2).exitsWith(exit.OK)
	standStill(timeout*7/2, 0).exitsWith(exit.Timeout).blames("no progress for 6m0s")
	standStill(0, timeout*3/2).exitsWith(exit.Timeout).blames("no progress for 2m0s")
}
