package recording_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	rt "github.com/ncclrun/ncclrun/internal/testutil/recordertest"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

const (
	ms = time.Millisecond

	smallRing    = "NCCLRUN_RECORDER_OPERATIONS=64"
	launchesOnly = "NCCLRUN_RECORDER_GPU_TIMES=0"

	nccl227 = 22703
	nccl228 = 22809
	nccl232 = 23203
)

var allReduce = rt.Operation{}

// start starts rank 1 of 4 in a new folder, with communicator 0 open.
func start(t *testing.T, nccl int, env ...string) *rt.Process {
	t.Helper()
	rank := rt.Rank{Folder: t.TempDir(), Rank: 1, WorldSize: 4, NCCL: nccl, Env: env}
	return rt.Start(t, rank).Play(rt.Open(0, 4, 1))
}

func read(t testing.TB, path string) *activity.Record {
	t.Helper()
	record, err := recording.Read(path)
	testenv.Must(t, err)
	return record
}

func want[T any](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if difference := cmp.Diff(wanted, got); difference != "" {
		t.Errorf("%s (-want +got):\n%s", what, difference)
	}
}

// wantGaps checks that the record has one gap for each phrase, and no other.
func wantGaps(t testing.TB, r *activity.Record, phrases ...string) {
	t.Helper()
	if !slices.EqualFunc(r.Gaps, phrases, strings.Contains) {
		t.Errorf("the gaps are %q, and should have %q", r.Gaps, phrases)
	}
}

// progress gives each operation as its sequence and state, with its duration if it has one.
func progress(r *activity.Record) string {
	states := map[activity.State]string{
		activity.Launched: "launched", activity.Started: "started",
		activity.Failed: "failed", activity.Completed: "done",
	}
	var all []string
	for _, o := range r.Operations {
		word := fmt.Sprint(o.Sequence, " ", states[o.State])
		if o.State == activity.Completed && o.Finished == 0 {
			word = fmt.Sprint(o.Sequence, " assumed")
		}
		if o.Duration != 0 {
			word += " " + o.Duration.String()
		}
		all = append(all, word)
	}
	return strings.Join(all, ", ")
}

// await polls until holds returns true, and fails the test after a minute.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * ms) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
