package measure

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

func TestAStallEndsTheContextWithACode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watcher := &fakeWatcher{timeout: 40 * time.Second}
		deadline := NewStallDeadline(watcher)
		defer deadline.Close()

		for range 3 {
			time.Sleep(8 * time.Second)
			deadline.Tick()
			time.Sleep(8 * time.Second)
			deadline.Enter(job.Running, nil)
		}
		if err := context.Cause(deadline.Context); err != nil {
			t.Fatalf("work that moved was ended by: %v", err)
		}
		if got := watcher.reports.Load(); got != 6 {
			t.Errorf("the job heard of progress %d times, want 6", got)
		}

		time.Sleep(12 * time.Second)
		err := context.Cause(deadline.Context)
		if !errors.Is(err, ErrStalled) {
			t.Fatalf("the cause is %v, want ErrStalled", err)
		}
		if code := exit.CodeOf(err); code != exit.Timeout {
			t.Errorf("the code is %d, want %d", code, exit.Timeout)
		}
		if want := "no progress for 10s"; err.Error() != want {
			t.Errorf("the text is %q, want %q", err, want)
		}
	})
}

func TestWithNoTimeoutWorkMayStandStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deadline := NewStallDeadline(&fakeWatcher{})
		defer deadline.Close()

		time.Sleep(24 * time.Hour)
		if err := context.Cause(deadline.Context); err != nil {
			t.Errorf("the work was ended by: %v", err)
		}
	})
}
