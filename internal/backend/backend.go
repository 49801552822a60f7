// Package backend is what the benchmark needs of NCCL on GPUs, or of its counterpart on host memory.
//
// Each implementation is a package below this one, with an Open that every process calls. Open takes part in all its
// exchanges even after a local failure, so no process is left waiting.
package backend

import (
	"context"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Backend is one process's devices.
type Backend interface {
	// Software names the libraries in use.
	Software() result.Software
	// Devices has one entry for each rank that this process holds.
	Devices() []Device
	// CheckSupported says why a series cannot run here, such as fp8 on an older GPU. It is nil if the series can run.
	CheckSupported(series plan.Series, options plan.Comm) error
	// Connect makes a communicator over every device of every process in team, which all call it.
	// Device d of team member m is rank m*len(Devices())+d. Several communicators may exist at once.
	Connect(ctx context.Context, team exchange.Team, options plan.Comm) (Comm, error)
	// HastenClosing makes the Close of each communicator quick, once all of them have been finalized.
	HastenClosing()
	// Close frees the devices and their buffers.
	Close() error
}

// Device is one rank's two buffers and its stream.
type Device interface {
	// Info identifies the device in the report.
	Info() result.Device
	// MaxBufferBytes is the size that each buffer could have now, leaving the library what it needs to work.
	MaxBufferBytes() (int64, error)
	// FreeBytes is the memory now unused.
	FreeBytes() (int64, error)
	// Allocate makes both buffers. It is called once, or again if it failed.
	Allocate(bytes int64) error

	// Fill queues the writing of a span, whose elements are of spec's type.
	Fill(span plan.Span, spec pattern.Spec) error
	// Check waits for the stream, then compares a span with spec.
	Check(span plan.Span, spec pattern.Spec) (pattern.Mismatch, error)

	// ReserveMarks makes marks 0 to n-1 ready, so that Mark costs little.
	ReserveMarks(n int) error
	// Mark has the stream note the time, as mark i, when it has done the work queued so far.
	Mark(i int) error
	// Elapsed waits for the later of two marks, and gives the time between them.
	Elapsed(from, to int) (time.Duration, error)

	// TimeCopies times some short loops of copies: between the two buffers, or, if withHost is set, in each direction
	// between a buffer and host memory.
	TimeCopies(ctx context.Context, bytes int, withHost bool, loops int) (Copies, error)
}

// Copies is how long a copy took.
type Copies struct {
	// Loops has the time in each loop. With host memory it is that of the slower direction.
	Loops []time.Duration
	// ToGPU and ToHost are the least times of the two directions, or 0.
	ToGPU, ToHost time.Duration
}

// Comm is this process's part of a communicator.
type Comm interface {
	// NonBlocking reports whether the communicator is non-blocking. NCCL_COMM_BLOCKING overrides what was asked for.
	NonBlocking() bool
	// Register makes the allocated buffers known to the library, as Connect's options asked. Every member calls it.
	Register(ctx context.Context) error
	// Ready makes what a series needs of the registered buffers, or says why it cannot run on them.
	// Every member calls it.
	Ready(ctx context.Context, series plan.Series) error
	// Notes says where Register did less than was asked, and whether Ready made something that has never run on
	// hardware.
	Notes() []string
	// Lanes has one entry for each thread.
	Lanes() []Lane

	// Shrink stops the work in flight and gives a communicator over survivors, which all call it. The old one is gone.
	Shrink(ctx context.Context, survivors exchange.Team) (Comm, error)
	// Finalize is the part of Close that needs the other members, which all call it. Only Close or Abort may follow.
	Finalize(ctx context.Context) error
	// Close ends the communicator in good order. Every member calls it.
	Close(ctx context.Context) error
	// Abort ends the communicator and the work in flight. It needs no other member.
	Abort() error
}

// Lane is the ranks that one thread drives. One goroutine uses it at a time.
type Lane interface {
	// Ranks gives the lane's devices, and the communicator rank of the first. The others follow it.
	Ranks() (devices []Device, first int)
	// Prepare chooses what Enqueue runs.
	Prepare(c plan.Case) error
	// Enqueue queues one operation on each device, with the buffers moved along by shift elements.
	// It allocates nothing.
	Enqueue(ctx context.Context, shift int64) error
	// Repeater is nil if the lane has no cheaper way to queue many operations than an Enqueue for each.
	Repeater() Repeater
	// Group calls queue, and makes the operations that it enqueues one NCCL group. It allocates nothing.
	Group(ctx context.Context, queue func() error) error
	// Wait returns when all that was queued is done, the library reports an error, or ctx ends.
	// It allocates nothing. When ctx ends the work stays queued, and Wait may be called again.
	Wait(ctx context.Context) error
	// Capture calls queue, and records the operations that it enqueues without running them.
	Capture(queue func() error) (Graph, error)
}

// Repeater queues many operations of a lane in one call, which does not wait for them.
type Repeater interface {
	// Repeat is Enqueue so many times, with the shift growing by stride each time.
	Repeat(ctx context.Context, shift, stride int64, times int) error
}

// Graph is captured work.
type Graph interface {
	// Launch queues the work on the lane that captured it.
	Launch() error
	Close() error
}
