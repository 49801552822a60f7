package recording_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	rt "github.com/ncclrun/ncclrun/internal/testutil/recordertest"
)

// everyKind launches each kind of operation in two communicators, and ends in a hang.
var everyKind = []rt.Step{
	rt.OpenNamed(26, 2, 0, "tensor parallel"),
	rt.Complete(rt.Operation{Count: 100, Type: "ncclBfloat16"}, 1*ms),
	rt.Complete(rt.Operation{Function: "AllGather", Count: 100, Type: "ncclInt64", Width: 8}, 2*ms),
	rt.Complete(rt.Operation{Function: "Send", Peer: 2, Count: 7, Type: "Unknown"}, 3*ms),
	rt.Complete(rt.Operation{Function: "ReduceScatter", Count: 100, Communicator: 26}, 4*ms),
	rt.Complete(rt.Operation{Function: "Recv", Peer: 2, Empty: true}, 5*ms),
	rt.Complete(rt.Operation{Function: "Send", Peer: 3, Type: "ncclFloat4"}, 6*ms),
	rt.Complete(rt.Operation{Function: "Send", Peer: 2, Count: 1, Type: "ncclFloat8e4m3"}, 7*ms),
	rt.Complete(rt.Operation{Function: "Broadcast", Peer: 3, Count: 100}, 8*ms),
	rt.Close(26),
	rt.Stall(rt.Operation{Function: "Reduce", Count: 100, Type: "ncclFloat64"}),
	rt.Launch(rt.Operation{Function: "Novel"}),
}

// checkEveryKind checks a recording of everyKind.
func checkEveryKind(t *testing.T, r *activity.Record, nccl int) {
	t.Helper()
	want(t, "groups", r.Groups, []activity.Group{
		{Name: "0x0", Size: 4, Place: 1, Launched: 5},
		{Name: "0x1a", Description: "tensor parallel", Size: 2, Launched: 1, Closed: true},
	})
	wanted := []activity.Operation{
		{Name: "all_reduce", Type: "bfloat16", Bytes: 200, Sequence: 1, Peer: -1},
		{Name: "all_gather", Type: "int64", Bytes: 3200, Sequence: 2, Peer: -1},
		{Name: "send", Type: "uint8", Bytes: 7, Sequence: 1, Peer: 2},
		{Name: "reduce_scatter", Type: "float32", Bytes: 800, Sequence: 1, Peer: -1, Group: 1},
		{Name: "recv", Type: "float32", Bytes: 0, Sequence: 1, Peer: 2},
		{Name: "send", Bytes: -1, Sequence: 1, Peer: 3},
		{Name: "send", Type: "float8_e4m3fn", Bytes: 1, Sequence: 2, Peer: 2},
		{Name: "broadcast", Type: "float32", Bytes: 400, Sequence: 3, Peer: 3},
		{Name: "reduce", Type: "float64", Bytes: 800, Sequence: 4, Peer: 0, State: activity.Started},
		{Name: "other", Type: "float32", Bytes: -1, Sequence: 5, Peer: -1, State: activity.Launched},
	}
	for i := range 8 {
		wanted[i].State = activity.Completed
		wanted[i].Duration = time.Duration(i+1) * ms
	}
	if nccl == nccl227 { // It gives these two only as bytes.
		wanted[1].Type = ""
		wanted[7].Type = ""
	}
	withoutInstants := cmpopts.IgnoreFields(activity.Operation{}, "Queued", "Finished", "GPUStart")
	if difference := cmp.Diff(wanted, r.Operations, withoutInstants); difference != "" {
		t.Errorf("operations (-want +got):\n%s", difference)
	}

	for i, o := range r.Operations {
		inOrder := r.Began <= o.Queued && o.Queued <= r.Seen
		if o.State == activity.Completed {
			inOrder = inOrder && o.Queued <= o.Finished && o.Finished <= r.Seen
		}
		if !inOrder || (o.GPUStart != 0) != (o.State != activity.Launched) {
			t.Errorf("operation %d has the wrong times, in a record from %d to %d: %+v", i, r.Began, r.Seen, o)
		}
	}
	want(t, "dropped", r.Dropped, 0)
	wantGaps(t, r)
}

func TestEveryKindOfOperationIsRecorded(t *testing.T) {
	t.Parallel()
	for _, nccl := range []int{nccl227, nccl228, nccl232} {
		t.Run(fmt.Sprint(nccl), func(t *testing.T) {
			rank := start(t, nccl).Play(everyKind...)
			checkEveryKind(t, read(t, rank.Path()), nccl)
		})
	}
}

func TestEndsThatMayBeEarlyAreMarked(t *testing.T) {
	t.Parallel()
	batch := rt.Steps(
		rt.Launch(rt.Operation{Function: "Send", Peer: 2, WithNext: true}),
		rt.Launch(rt.Operation{Function: "Recv", Peer: 2}))
	ends := func(start int64, send, receive time.Duration) rt.Step {
		return rt.Steps(rt.BeginAt(0, start), rt.Finish(0, send), rt.BeginAt(0, start), rt.Finish(0, receive))
	}
	rank := start(t, nccl228).Play(
		rt.Complete(allReduce, ms),
		rt.Complete(rt.Operation{Tree: true}, ms),
		batch, ends(2e18, ms, ms),
		batch, ends(3e18, ms, 2*ms),
		rt.Complete(rt.Operation{Function: "Recv", Peer: 2}, ms))

	var early []bool
	for _, o := range read(t, rank.Path()).Operations {
		early = append(early, o.EndsEarly)
	}
	want(t, "EndsEarly", early, []bool{false, true, false, true, false, false, false})
}

func TestHowFarOperationsHaveCome(t *testing.T) {
	t.Parallel()
	var (
		done     = rt.Complete(allReduce, ms)
		wide     = rt.Operation{Channels: 4}
		captured = rt.Launch(rt.Operation{Captured: true})
		replayed = rt.Operation{Replayed: true}
		toSelf   = rt.Launch(rt.Operation{Function: "Send", Peer: 1, Silent: true})
		grouped  = rt.Steps(
			rt.Launch(rt.Operation{Function: "Recv", Peer: 0, WithNext: true}),
			rt.Launch(rt.Operation{Function: "Send", Peer: 2}))
	)
	for _, c := range []struct {
		name  string
		nccl  int
		env   []string
		steps []rt.Step
		want  string
		gaps  []string
	}{
		{
			name:  "one channel of four is left",
			steps: []rt.Step{rt.Launch(wide), rt.FinishChannels(0, 0, 3, ms)},
			want:  "1 started",
		},
		{
			name:  "the last channel ends later",
			steps: []rt.Step{rt.Launch(wide), rt.FinishChannels(0, 0, 3, ms), rt.FinishChannels(0, 0, 1, ms)},
			want:  "1 done 2ms",
		},
		{
			name: "CollNet gives no count of channels",
			steps: []rt.Step{
				rt.Complete(rt.Operation{Uncounted: true}, ms),
				rt.Launch(rt.Operation{Uncounted: true}), rt.FinishChannels(0, 0, 1, ms),
			},
			want: "1 done 1ms, 2 started",
		},
		{
			name:  "a send ends before the receive in its kernel",
			steps: []rt.Step{grouped, rt.FinishChannels(0, 1, 0, ms)},
			want:  "1 launched, 1 done 1ms",
		},
		{
			name:  "a later kernel shows that one with lost events is over",
			steps: []rt.Step{rt.Launch(rt.Operation{Silent: true}), done},
			want:  "1 assumed, 2 done 1ms",
		},
		{
			name:  "an abort",
			steps: []rt.Step{done, rt.Stall(allReduce), rt.Launch(allReduce), rt.Close(0)},
			want:  "1 done 1ms, 2 failed, 3 failed",
		},
		{
			name:  "events after the communicator and the plugin are closed",
			steps: []rt.Step{rt.Stall(allReduce), rt.Close(0), rt.Finish(0, ms)},
			want:  "1 done 1ms",
		},
		{name: "a graph that is never replayed", steps: []rt.Step{done, captured}, want: "1 done 1ms"},
		{
			name: "a graph's replays", nccl: nccl228,
			steps: []rt.Step{done, captured, rt.Complete(replayed, ms), rt.Stall(replayed)},
			want:  "1 done 1ms, 2 done 1ms, 3 started",
		},
		{
			name: "a replay after a plain call, where NCCL loses count", nccl: nccl228,
			steps: []rt.Step{captured, done, rt.Complete(replayed, ms), done},
			want:  "1 done 1ms, 2 assumed, 3 assumed", gaps: []string{"too early"},
		},
		{
			name:  "a replay after a plain call, where NCCL keeps count",
			steps: []rt.Step{captured, done, rt.Complete(replayed, ms)},
			want:  "1 done 1ms, 2 done 1ms",
		},
		{
			name: "a send to oneself spoils its two channels", nccl: nccl228,
			steps: []rt.Step{toSelf, done, rt.Complete(wide, ms), rt.Stall(allReduce)},
			want:  "1 assumed, 2 done 1ms, 3 started", gaps: []string{"too early"},
		},
		{
			name: "an early end behind a hang is not believed", nccl: nccl228,
			steps: []rt.Step{toSelf, rt.Stall(wide), rt.Launch(allReduce), rt.FinishChannels(0, 1, 0, ms)},
			want:  "1 started, 2 launched",
		},
		{name: "a send to oneself, where NCCL keeps count", steps: []rt.Step{toSelf, done}, want: "1 done 1ms"},
		{
			name: "symmetric kernels",
			steps: []rt.Step{
				rt.Launch(rt.Operation{Symmetric: true, WithNext: true}),
				rt.Launch(rt.Operation{Symmetric: true, Uncounted: true, Silent: true}), rt.Finish(0, ms),
				captured, rt.Launch(rt.Operation{Symmetric: true, Replayed: true, Silent: true}),
			},
			want: "1 done 1ms, 2 assumed, 3 assumed", gaps: []string{"did not report the end"},
		},
		{
			name:  "an operation with no events behind a hang",
			steps: []rt.Step{rt.Stall(allReduce), rt.Launch(rt.Operation{Symmetric: true, Uncounted: true})},
			want:  "1 started, 2 launched",
		},
		{
			name:  "a call with no launch",
			steps: []rt.Step{rt.Launch(rt.Operation{Function: "Broadcast", Unreported: true}), done},
			want:  "1 done 1ms", gaps: []string{"no launch"},
		},
		{
			name:  "RAS turns the channels' events off",
			steps: []rt.Step{done, rt.SetMask(6), done},
			want:  "1 done 1ms, 2 assumed", gaps: []string{"did not report the end"},
		},
		{
			name: "NCCL falls behind, and gives the second operation the third's times",
			steps: []rt.Step{
				rt.Repeat(4, rt.Launch(allReduce)),
				rt.BeginAt(0, 10), rt.Finish(0, 5), rt.BeginAt(0, 30), rt.Finish(0, 5),
				rt.BeginAt(0, 30), rt.Finish(0, 5), rt.BeginAt(0, 40), rt.Finish(0, 5),
			},
			want: "1 done 5ns, 2 done, 3 done, 4 done 5ns", gaps: []string{"times of others"},
		},
		{
			name: "no GPU times", env: []string{launchesOnly},
			steps: []rt.Step{done, done, rt.Close(0)},
			want:  "1 launched, 2 launched",
		},
		{
			name: "no GPU times, and a graph", env: []string{launchesOnly},
			steps: []rt.Step{done, captured, rt.Launch(replayed), done},
			want:  "1 launched, 2 launched", gaps: []string{"CUDA graphs"},
		},
		{
			name: "no GPU times, and a graph that NCCL does not mark", nccl: nccl227, env: []string{launchesOnly},
			steps: []rt.Step{done, captured, done},
			want:  "0 launched, 0 launched, 0 launched", gaps: []string{"CUDA graphs"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := read(t, start(t, c.nccl, c.env...).Play(c.steps...).Path())
			want(t, "progress", progress(r), c.want)
			want(t, "launches only", r.LaunchesOnly, c.env != nil)
			want(t, "uncounted", r.Groups[0].Uncounted, r.Operations[0].Sequence == 0)
			wantGaps(t, r, c.gaps...)
		})
	}
}
