package bootstrap

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/transport"
)

// A question starts with the number of its roll call. The answer is tagged with that number, so that a late answer to
// one call is not taken for an answer to the next.
const callNumberBytes = 8

// retryAfter is the pause after the transport has failed to receive a question or an answer.
const retryAfter = 10 * time.Millisecond

func questionTag() transport.Tag { return transport.Tag{Kind: transport.Question} }

func answerTag(call uint64) transport.Tag { return transport.Tag{Kind: transport.Answer, ID: call} }

// Answer makes this rank reply to roll calls until Close, from a goroutine of its own, so also while the rest of the
// program is stuck in MPI or NCCL. Call it once. reply must not block.
func (w *World) Answer(reply func(from int, question []byte) []byte) {
	if w.Size() == 1 {
		return
	}
	go func() {
		ctx := context.Background()
		for {
			asked, err := w.receiveRetrying(ctx, questionTag())
			if err != nil {
				return
			}
			call := binary.LittleEndian.Uint64(asked.Data)
			answer := reply(asked.From, asked.Data[callNumberBytes:])
			// If the answer cannot be sent, the caller finds this rank missing.
			_ = w.transport.Send(ctx, asked.From, answerTag(call), answer)
		}
	}()
}

// RollCall puts a short question to other ranks, which need do nothing but have called Answer. It returns their replies
// by rank, once all are in or ctx ends. A rank with no entry is stopped, dead or cut off. The caller is not asked.
func (w *World) RollCall(ctx context.Context, ranks []int, question []byte) (map[int][]byte, error) {
	call := w.rollCalls.Add(1)
	question = append(binary.LittleEndian.AppendUint64(nil, call), question...)
	asked := 0
	for _, rank := range ranks {
		if err := checkRank(rank, w.Size()); err != nil {
			return nil, err
		}
		if rank == w.Rank() {
			continue
		}
		// A rank that cannot be sent to is missing like any other.
		if err := w.transport.Send(ctx, rank, questionTag(), question); err == nil {
			asked++
		}
	}

	replies := map[int][]byte{}
	for range asked {
		reply, err := w.receiveRetrying(ctx, answerTag(call))
		if errors.Is(err, transport.ErrClosed) {
			return replies, err
		}
		if err != nil {
			return replies, nil //nolint:nilerr // The time is up, and silence is what a roll call looks for.
		}
		replies[reply.From] = reply.Data
	}
	return replies, nil
}

// receiveRetrying takes a message from any rank. It fails only when ctx ends or the world is closed, because an error
// with one rank must not hide the others.
func (w *World) receiveRetrying(ctx context.Context, tag transport.Tag) (transport.Message, error) {
	for {
		message, err := w.transport.Receive(ctx, transport.AnyRank, tag)
		if err == nil || errors.Is(err, transport.ErrClosed) || ctx.Err() != nil {
			return message, err
		}
		time.Sleep(retryAfter)
	}
}
