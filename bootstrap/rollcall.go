package bootstrap

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

const (
	questionTag = 0
	// listenEvery is slow enough not to show in a benchmark, and quick beside any timeout.
	listenEvery = 40 * time.Millisecond
	// arrivalLimit bounds the wait for a message whose sender stopped half way.
	arrivalLimit = 200 * time.Millisecond
)

// roll carries questions and answers. Its lock keeps MPI from finishing under a call.
type roll struct {
	sync.Mutex
	stopped  bool
	calls    int
	outgoing []*mpi.Outgoing
}

// Answer makes this rank reply to roll calls until Close, from a goroutine of its own, so also while the rest of the
// program is stuck in MPI or NCCL. Call it once. reply must not block.
func (w *World) Answer(reply func(from int, question []byte) []byte) {
	if w.size == 1 {
		return
	}
	go func() {
		for !w.closed.Load() {
			asked, _ := w.roll.take(questionTag) // after an error the caller finds this rank missing
			if asked == nil {
				time.Sleep(listenEvery)
				continue
			}
			tag := int(asked.Data[0])<<8 | int(asked.Data[1])
			_ = w.roll.post(asked.From, tag, reply(asked.From, asked.Data[2:]))
		}
	}()
}

// RollCall puts a short question to other ranks, which need do nothing but have called Answer. It returns their replies
// by rank, once all are in or ctx ends. A rank with no entry is stopped, dead or cut off. The caller is not asked.
func (w *World) RollCall(ctx context.Context, ranks []int, question []byte) (map[int][]byte, error) {
	tag := w.roll.nextTag()
	question = append([]byte{byte(tag >> 8), byte(tag)}, question...)
	asked := 0
	for _, rank := range ranks {
		if err := checkRank(rank, w.size); err != nil {
			return nil, err
		}
		// A rank that MPI cannot send to is missing like any other.
		if rank != w.rank && w.roll.post(rank, questionTag, question) == nil {
			asked++
		}
	}
	replies := map[int][]byte{}
	for len(replies) < asked {
		reply, err := w.roll.take(tag)
		switch {
		case err != nil && w.closed.Load():
			return replies, err
		case reply != nil:
			replies[reply.From] = reply.Data
		case ctx.Err() != nil:
			return replies, nil //nolint:nilerr // silence is the answer that a roll call looks for
		default:
			time.Sleep(time.Millisecond)
		}
	}
	return replies, nil
}

// nextTag keeps late replies to one call out of the next.
func (r *roll) nextTag() int {
	r.Lock()
	defer r.Unlock()
	r.calls++
	return 1 + r.calls%(mpi.Tags-1)
}

func (r *roll) post(to, tag int, data []byte) error {
	r.Lock()
	defer r.Unlock()
	if r.stopped {
		return errClosed
	}
	out, err := mpi.Post(mpi.RollCalls, to, tag, data)
	if err == nil {
		r.outgoing = append(r.outgoing, out)
	}
	return err
}

func (r *roll) take(tag int) (*mpi.Message, error) {
	r.Lock()
	defer r.Unlock()
	if r.stopped {
		return nil, errClosed
	}
	ctx, cancel := context.WithTimeout(context.Background(), arrivalLimit)
	defer cancel()
	message, err := mpi.Take(ctx, mpi.RollCalls, mpi.AnyRank, tag)
	if message == nil {
		r.outgoing = slices.DeleteFunc(r.outgoing, func(out *mpi.Outgoing) bool {
			done, err := out.Done()
			return done || err != nil
		})
	}
	return message, err
}

func (r *roll) stop() {
	r.Lock()
	defer r.Unlock()
	r.stopped = true
}
