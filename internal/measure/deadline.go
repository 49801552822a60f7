package measure

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// NoProgress starts the error of work that only stood still, perhaps in waiting for another rank.
const NoProgress = "no progress"

// StallDeadline is a watcher for work that the job can outlive. Its context ends once the work has stood still for a while.
type StallDeadline struct {
	*job.Job
	Context context.Context
	// Close frees it.
	Close func()

	limit time.Duration
	moved atomic.Bool
}

// NewStallDeadline waits for a quarter of the job's timeout, which leaves time to recover. With no timeout it waits for ever.
func NewStallDeadline(j *job.Job) *StallDeadline {
	ctx, cancel := context.WithCancelCause(context.Background())
	p := &StallDeadline{Job: j, Context: ctx, Close: func() { cancel(nil) }, limit: j.Timeout() / 4}
	go func() {
		const looks = 10
		for still := 0; p.limit > 0 && ctx.Err() == nil; still++ {
			if p.moved.Swap(false) {
				still = 0
			} else if still >= looks {
				cancel(exit.Errorf(exit.Timeout, "%s for %s", NoProgress, p.limit))
			}
			time.Sleep(p.limit / looks)
		}
	}()
	return p
}

func (p *StallDeadline) Timeout() time.Duration { return p.limit }

func (p *StallDeadline) Tick() {
	p.moved.Store(true)
	p.Job.Tick()
}

func (p *StallDeadline) Enter(phase job.Phase, detail fmt.Stringer) {
	p.moved.Store(true)
	p.Job.Enter(phase, detail)
}
