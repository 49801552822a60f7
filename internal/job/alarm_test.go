package job

import (
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

func TestAnErrorReachesTheLowestLiveRankLongBeforeTheDeadline(t *testing.T) {
	const size, lowestLive = 128, 37
	c := &cluster{size: size}
	o := c.run(t, func(j *Job) error {
		j.Enter(Running, nil)
		time.Sleep(time.Millisecond) // Every message of the start has been sent by then.
		switch rank := j.World.Rank(); {
		case rank < lowestLive:
			c.stop(j)
		case rank == size-1:
			return exit.Errorf(exit.NCCL, "it broke")
		}
		return step(j, Running)
	})
	o.exitsWith(exit.NCCL).isReportedBy(lowestLive)
	if o.took > reportWithin {
		t.Errorf("the job ended after %s of simulated time, want at most %s", o.took, reportWithin)
	}
}
