// Package mpi is the transport of a job that an MPI launcher started. It opens no port of its own.
// Without an MPI library it is a job of one process.
package mpi

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	raw "github.com/ncclrun/ncclrun/internal/sys/mpi"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/launcher"
)

// Transport implements transport.Transport, and transport.Collectives with MPI's own collectives.
type Transport struct {
	rank, size int
	// Roll calls have a channel of their own, so that they get through while an exchange is stuck inside MPI.
	exchanges, rollCalls channel
	// finalize asks the thread that started MPI to finish it, and finalized is closed when it has.
	finalize, finalized chan struct{}
}

// started is global because MPI can start only once in a process.
var started atomic.Bool

// Start starts MPI. If ctx ends first, MPI is left half started and the process should exit.
func Start(ctx context.Context) (*Transport, error) {
	if started.Swap(true) {
		return nil, errors.New("bootstrap.Init was already called: MPI starts once in a process")
	}
	launch := launcher.Detect()
	if err := prepare(launch); err != nil {
		return nil, err
	}
	t := &Transport{
		exchanges: channel{id: raw.Exchanges},
		rollCalls: channel{id: raw.RollCalls},
		finalize:  make(chan struct{}),
		finalized: make(chan struct{}),
	}
	ready := make(chan error, 1)
	go t.runMainThread(launch, ready)
	select {
	case err := <-ready:
		if err != nil {
			return nil, err
		}
		return t, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("starting MPI: %w", context.Cause(ctx))
	}
}

// runMainThread starts MPI, and later finishes it. MPI requires that one thread does both.
func (t *Transport) runMainThread(launch launcher.Launch, ready chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := raw.Init(); err != nil {
		ready <- err
		return
	}
	t.rank = raw.Rank()
	t.size = raw.Size()
	if t.size == 1 && launch.Size > 1 {
		raw.Finalize()
		ready <- mismatch(launch, raw.Library())
		return
	}
	ready <- nil

	<-t.finalize
	raw.Finalize()
	close(t.finalized)
}

func (t *Transport) Rank() int { return t.rank }
func (t *Transport) Size() int { return t.size }

func (t *Transport) Send(ctx context.Context, to int, tag transport.Tag, data []byte) error {
	return t.channelOf(tag).send(ctx, to, tag, data)
}

func (t *Transport) Receive(ctx context.Context, from int, tag transport.Tag) (transport.Message, error) {
	return t.channelOf(tag).receive(ctx, from, tag)
}

func (t *Transport) channelOf(tag transport.Tag) *channel {
	if tag.Kind == transport.Exchange {
		return &t.exchanges
	}
	return &t.rollCalls
}

func (t *Transport) Abort(code int) {
	if t.size > 1 {
		raw.Abort(code)
	}
}

// Close finishes MPI, which waits for every rank.
func (t *Transport) Close() error {
	t.exchanges.close()
	t.rollCalls.close()
	close(t.finalize)
	<-t.finalized
	return nil
}
