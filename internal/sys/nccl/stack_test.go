package nccl

import (
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

func TestThreadsHave8MiBUnderAnUnlimitedStack(t *testing.T) {
	testranks.Run(t, 1, time.Minute, func(*testranks.World) {
		testranks.UnlimitStack(t)
		callers := filepath.Join(t.TempDir(), "callers.so")
		started := filepath.Join(t.TempDir(), "started.so")
		run(t, "cc", "-shared", "-fPIC", "-pthread", "-o", callers, "testdata/stacks.c")
		run(t, "cc", "-shared", "-fPIC", "-pthread", "-o", started, "testdata/stacks.c", "-DON_NEW_THREAD")

		checkStack := func(library, thread string) {
			l, err := Open(library)
			if err != nil {
				t.Error(err)
				return
			}
			if mebibytes := int(l.Version - Oldest); mebibytes < 8 {
				t.Errorf("%s has %d MiB of stack, want at least 8", thread, mebibytes)
			}
		}
		checkStack(started, "a thread that the library starts")

		// Each goroutine keeps its thread until all have one, so that they use up those that Go started earlier.
		const threads = 16
		var measured, running sync.WaitGroup
		measured.Add(threads)
		for range threads {
			running.Go(func() {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				checkStack(callers, "a thread of Go's")
				measured.Done()
				measured.Wait()
			})
		}
		running.Wait()
	})
}
