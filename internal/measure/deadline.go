package measure

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// ErrStalled is matched by the error of work that a StallDeadline ended. Such work only stood still, perhaps because it
// waited for another rank. The error's code is exit.Timeout, which is the form to send to other processes.
var ErrStalled = errors.New("no progress")

// StallDeadline is a Watcher for work that the job can outlive. It passes all progress on to the job's watcher.
type StallDeadline struct {
	Watcher
	// Context ends, with ErrStalled as its cause, once the work has stood still for Timeout.
	Context context.Context

	cancel context.CancelCauseFunc
	limit  time.Duration
	moved  atomic.Bool
	// extension is a time.Duration that is added to limit.
	extension atomic.Int64
}

// NewStallDeadline allows a quarter of the job's timeout, which leaves time to recover. If the job has no timeout, the
// deadline never passes.
func NewStallDeadline(watcher Watcher) *StallDeadline {
	return NewStallDeadlineOf(context.Background(), watcher, watcher.Timeout()/4)
}

// NewStallDeadlineOf allows limit, or for ever if that is 0. Its Context also ends with ctx.
func NewStallDeadlineOf(ctx context.Context, watcher Watcher, limit time.Duration) *StallDeadline {
	d := &StallDeadline{Watcher: watcher, limit: limit}
	d.Context, d.cancel = context.WithCancelCause(ctx)
	if d.limit > 0 {
		go d.watch()
	}
	return d
}

// watch polls for progress, so that Tick costs the timed loop no more than a store.
func (d *StallDeadline) watch() {
	const polls = 10
	for idlePolls := 0; d.Context.Err() == nil; idlePolls++ {
		if d.moved.Swap(false) {
			idlePolls = 0
		}
		limit := d.limit + time.Duration(d.extension.Load())
		if time.Duration(idlePolls)*d.limit >= polls*limit {
			d.cancel(exit.Errorf(exit.Timeout, "%w for %s", ErrStalled, limit))
			return
		}
		time.Sleep(d.limit / polls)
	}
}

// Extend adds to the limit, in place of any earlier extension.
func (d *StallDeadline) Extend(by time.Duration) {
	d.moved.Store(true)
	d.extension.Store(int64(by))
}

// Close ends Context, and stops watching.
func (d *StallDeadline) Close() { d.cancel(nil) }

// Timeout is how long the work may stand still.
func (d *StallDeadline) Timeout() time.Duration { return d.limit }

// Tick reports progress.
func (d *StallDeadline) Tick() {
	d.moved.Store(true)
	d.Watcher.Tick()
}

// Enter reports a new phase, which counts as progress.
func (d *StallDeadline) Enter(phase job.Phase, detail fmt.Stringer) {
	d.moved.Store(true)
	d.Watcher.Enter(phase, detail)
}
