package recording_test

import (
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	rt "github.com/ncclrun/ncclrun/internal/testutil/recordertest"
)

func TestTheRingKeepsTheLatestOperations(t *testing.T) {
	t.Parallel()
	r := read(t, start(t, 0, smallRing).Play(rt.Repeat(1000, rt.Complete(allReduce, ms))).Path())
	want(t, "operations", len(r.Operations), 64)
	want(t, "the first one's sequence", r.Operations[0].Sequence, 937)
	want(t, "dropped", r.Dropped, 936)
	want(t, "launched", r.Groups[0].Launched, 1000)
	wantGaps(t, r)
}

func TestTheRingKeepsTheOldestOperationOfAHang(t *testing.T) {
	t.Parallel()
	for state, hang := range map[activity.State]rt.Step{
		activity.Started:  rt.Stall(allReduce),
		activity.Launched: rt.Launch(allReduce),
	} {
		rank := start(t, 0, smallRing).Play(rt.Open(1, 2, 0), rt.Repeat(70, rt.Complete(allReduce, ms)), hang,
			rt.Repeat(500, rt.Launch(allReduce), rt.Complete(rt.Operation{Communicator: 1}, ms)))
		r := read(t, rank.Path())
		want(t, "the oldest one's sequence", r.Operations[0].Sequence, 71)
		want(t, "its state", r.Operations[0].State, state)
		want(t, "the newest one's sequence", r.Operations[63].Sequence, 500)
		want(t, "dropped", r.Dropped, 1071-64)
		wantGaps(t, r, "More operations were queued")

		// The events of those that lost their slots must not end the ones that have them now.
		r = read(t, rank.Play(rt.Repeat(400, rt.Finish(0, ms))).Path())
		for _, o := range r.Operations {
			if o.Group == 0 && (o.State == activity.Completed) != (o.Sequence <= 470) {
				t.Errorf("after 470 have ended, operation %d is in state %d", o.Sequence, o.State)
			}
		}
	}
}

func TestARingFullOfOneKernelKeepsItsFirstOperations(t *testing.T) {
	t.Parallel()
	send := rt.Operation{Function: "Send", Peer: 2, WithNext: true}
	r := read(t, start(t, 0, smallRing).Play(rt.Repeat(100, rt.Launch(send))).Path())
	want(t, "the last one's sequence", r.Operations[63].Sequence, 64)
	want(t, "dropped", r.Dropped, 36)
	wantGaps(t, r, "More operations were queued")
}

func TestCommunicatorsMayComeAndGoWithoutEnd(t *testing.T) {
	t.Parallel()
	brief := rt.Steps(rt.Open(1, 2, 0), rt.Stall(rt.Operation{Communicator: 1}), rt.Close(1))
	r := read(t, start(t, 0).Play(rt.Stall(allReduce), rt.Repeat(3000, brief), rt.Open(2, 1, 0)).Path())
	want(t, "groups", len(r.Groups), 1024)
	want(t, "the open group", r.Groups[0], activity.Group{Name: "0x0", Size: 4, Place: 1, Launched: 1})
	want(t, "operations", len(r.Operations), 1024)
	want(t, "dropped", r.Dropped, 3001-1024)
	wantGaps(t, r)
}

func TestCommunicatorsBeyondTheTableAreLeftOut(t *testing.T) {
	t.Parallel()
	last := rt.Complete(rt.Operation{Communicator: 1}, ms)
	r := read(t, start(t, 0).Play(rt.Repeat(1024, rt.Open(1, 2, 0)), last, rt.Close(1)).Path())
	want(t, "groups", len(r.Groups), 1024)
	want(t, "operations", len(r.Operations), 0)
	wantGaps(t, r, "no room for some communicators")
}

// queue is what a communicator should hold.
type queue struct{ launched, finished int64 }

func TestAnyScriptLeavesItsOldestUnfinishedOperations(t *testing.T) {
	t.Parallel()
	rank := start(t, 0, smallRing)
	rapid.Check(t, func(check *rapid.T) {
		steps := []rt.Step{rt.Open(1, 2, 0), rt.Open(2, 2, 0), rt.Open(3, 2, 0)}
		queues := make([]queue, 3)
		for range rapid.IntRange(1, 12).Draw(check, "bursts") {
			index := rapid.IntRange(0, 2).Draw(check, "communicator")
			q := &queues[index]
			operation := rt.Operation{Communicator: index + 1, Channels: rapid.IntRange(1, 5).Draw(check, "channels")}
			// A burst ends all that is queued, runs some more, and may leave others queued.
			run, left := rapid.IntRange(0, 70).Draw(check, "run"), rapid.IntRange(0, 70).Draw(check, "left")
			steps = append(steps, rt.Repeat(int(q.launched-q.finished), rt.Finish(index+1, ms)),
				rt.Repeat(run+1, rt.Complete(operation, ms)), rt.Repeat(left, rt.Launch(operation)))
			q.finished = q.launched + int64(run+1)
			q.launched = q.finished + int64(left)
		}
		r := read(t, rank.Play(steps...).Path())
		rank.Play(rt.Close(1), rt.Close(2), rt.Close(3))

		for index, q := range queues {
			group := len(r.Groups) - len(queues) + index
			oldest := q.launched + 1
			for _, o := range slices.Backward(r.Operations) {
				if int(o.Group) == group && o.State != activity.Completed {
					oldest = o.Sequence
				}
			}
			if r.Groups[group].Launched != q.launched || oldest != q.finished+1 {
				check.Fatalf("%+v: launched %d, oldest unfinished %d", q, r.Groups[group].Launched, oldest)
			}
		}
	})
}

// Each communicator has its own size and duration, so a slot made of two operations' parts would show.
func TestReadingBesideThreadsThatWrite(t *testing.T) {
	t.Parallel()
	rank := start(t, 0, "NCCLRUN_RECORDER_OPERATIONS=512")
	for id := 1; id <= 2; id++ {
		operation := rt.Operation{Communicator: id, Count: int64(id), Channels: 3 * id}
		burst := rt.Complete(operation, time.Duration(id)*ms)
		rank.Play(rt.Open(id, 2, 0), rt.InThread(rt.Forever(rt.Sleep(1), rt.Repeat(20, burst))))
	}
	path := rank.Path()

	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for seen := 0; seen < 50_000 && !t.Failed(); {
				r, err := recording.Read(path)
				if err != nil {
					t.Error(err)
					return
				}
				checkWhole(t, r)
				seen += len(r.Operations)
			}
		})
	}
	readers.Wait()
}

func checkWhole(t *testing.T, r *activity.Record) {
	// A reading that falls between a call and its launch has a gap for that.
	r.Gaps = slices.DeleteFunc(r.Gaps, func(gap string) bool { return strings.Contains(gap, "no launch") })
	wantGaps(t, r)
	latest := map[int32]int64{}
	for _, o := range r.Operations {
		duration := time.Duration(o.Group) * ms
		if o.Finished == 0 {
			duration = 0
		}
		inOrder := o.Sequence > latest[o.Group] && o.Sequence <= r.Groups[o.Group].Launched
		if !inOrder || o.Bytes != 4*int64(o.Group) || o.Duration != duration {
			t.Errorf("after sequence %d came %+v", latest[o.Group], o)
			return
		}
		latest[o.Group] = o.Sequence
	}
}

var sanitizers = flag.String("sanitizers", "address,undefined", `what to build the recorder with, such as "thread"`)

func TestTheSanitizersFindNoFault(t *testing.T) {
	t.Parallel()
	rank := rt.Start(t, rt.Rank{Folder: t.TempDir(), Env: []string{smallRing}, Sanitizers: *sanitizers})
	rank.Play(rt.Open(0, 4, 1)).Play(everyKind...)
	for id := 1; id <= 2; id++ {
		rank.Play(rt.Open(id, 2, 0), rt.InThread(rt.Repeat(2000, rt.Launch(rt.Operation{Communicator: id}))),
			rt.InThread(rt.Repeat(2000, rt.Finish(id, ms))))
	}
	rank.Play(rt.Repeat(1100, rt.Open(3, 2, 0), rt.Stall(rt.Operation{Communicator: 3}), rt.Close(3)), rt.Join)
	rank.Exit()

	r := read(t, rank.Path())
	want(t, "standard error", rank.Stderr(), "")
	want(t, "operations", r.Dropped+int64(len(r.Operations)), 10+4000+1100)
}

func BenchmarkReadAFullRing(b *testing.B) {
	rank := rt.Start(b, rt.Rank{Folder: b.TempDir()})
	path := rank.Play(rt.Open(0, 4, 1), rt.Repeat(10_000, rt.Complete(allReduce, ms))).Path()
	b.ReportAllocs()
	for b.Loop() {
		read(b, path)
	}
}
