package recordertest

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Step is one or more things that a rank does, in the driver's words.
//
// A communicator is known by a number from 0 to 2047, which is also its hash. So ranks that open the same number are in
// one group, and the group of 26 is named "0x1a".
type Step string

// Steps joins steps into one. Repeat, Forever, InThread and the forks take in all that follows them, so one of those
// can only be the last.
func Steps(steps ...Step) Step {
	words := make([]string, len(steps))
	for i, step := range steps {
		words[i] = string(step)
	}
	return Step(strings.Join(words, "; "))
}

func stepf(format string, args ...any) Step { return Step(fmt.Sprintf(format, args...)) }

// Open makes a communicator in which this rank has the given place.
func Open(communicator, size, place int) Step { return OpenNamed(communicator, size, place, "") }

// OpenNamed is Open with the program's own name for the communicator.
func OpenNamed(communicator, size, place int, name string) Step {
	return stepf("open %d %d %d %s", communicator, size, place, name)
}

// Close destroys or aborts a communicator. With the last one, the plugin is closed.
func Close(communicator int) Step { return stepf("close %d", communicator) }

// Operation is a call to NCCL. Its zero value is an all-reduce of 1024 float32 on 2 channels of communicator 0.
type Operation struct {
	Communicator int
	// Function has NCCL's spelling: AllReduce, AllGather, ReduceScatter, Broadcast, Reduce, Send or Recv.
	Function string
	// Count is as NCCL takes it, so one rank's part of an all-gather or a reduce-scatter. Empty makes it 0.
	Count int64
	Empty bool
	// Type has NCCL's spelling, such as ncclBfloat16, and Width is its size in bytes.
	Type  string
	Width int
	// Peer is the other end, or the root.
	Peer     int
	Channels int

	// WithNext puts the next operation in the same kernel.
	WithNext bool
	// Captured puts the operation in a graph, and Replayed launches the one that was captured last.
	Captured, Replayed bool
	// Unreported gives only the call's event, and Silent no events of the channels. Finish passes over both.
	Unreported, Silent bool
	// Uncounted leaves out the count of channels, as CollNet does. Symmetric leaves out the protocol.
	Uncounted, Symmetric bool
	// Tree names that algorithm in place of the ring.
	Tree bool
}

// Launch queues an operation.
func Launch(o Operation) Step {
	flags := "-"
	options := []bool{o.WithNext, o.Captured, o.Replayed, o.Unreported, o.Silent, o.Uncounted, o.Symmetric, o.Tree}
	for i, isSet := range options {
		if isSet {
			flags += "jcruqnst"[i : i+1]
		}
	}
	count := cmp.Or(o.Count, 1024)
	if o.Empty {
		count = 0
	}
	return stepf("launch %d %s %d %s %d %d %d %s", o.Communicator, cmp.Or(o.Function, "AllReduce"), count,
		cmp.Or(o.Type, "ncclFloat32"), cmp.Or(o.Width, 4), o.Peer, cmp.Or(o.Channels, 2), flags)
}

// Begin starts the kernel of a communicator's oldest unfinished operation.
func Begin(communicator int) Step { return BeginAt(communicator, 0) }

// BeginAt is Begin at a given time of the GPU's clock.
func BeginAt(communicator int, gpuTime int64) Step {
	return stepf("start %d %d", communicator, gpuTime)
}

// Finish ends a communicator's oldest unfinished operation, and begins it if need be. Its kernel is said to have run
// for the duration, but the step takes no time.
func Finish(communicator int, duration time.Duration) Step {
	return FinishChannels(communicator, 0, 0, duration)
}

// FinishChannels is Finish for some channels, or for all if that is 0, of the operation after so many earlier ones.
func FinishChannels(communicator, earlier, channels int, duration time.Duration) Step {
	return stepf("finish %d %d %d %d", communicator, earlier, channels, duration.Nanoseconds())
}

// Complete launches an operation and finishes it.
func Complete(o Operation, duration time.Duration) Step {
	return Steps(Launch(o), Finish(o.Communicator, duration))
}

// Stall launches an operation and begins it, as a rank does that then waits for another.
func Stall(o Operation) Step { return Steps(Launch(o), Begin(o.Communicator)) }

// Sleep lets real time pass.
func Sleep(duration time.Duration) Step { return stepf("sleep %d", duration.Nanoseconds()) }

// Repeat takes the steps so many times.
func Repeat(times int, steps ...Step) Step { return Steps(stepf("repeat %d", times), Steps(steps...)) }

// Forever takes the steps until the process ends. Put it in InThread, or Play never returns.
func Forever(steps ...Step) Step { return Repeat(-1, steps...) }

// InThread takes the steps in a new thread. One thread may launch a communicator's operations while another ends them.
func InThread(steps ...Step) Step { return Steps("thread", Steps(steps...)) }

// Join waits for the threads.
const Join Step = "join"

// InChild forks a child that takes the steps and exits, and waits for it.
func InChild(steps ...Step) Step { return Steps("fork 1", Steps(steps...)) }

// LeaveChild forks a child that outlives the process, and lasts until the end of the test.
const LeaveChild Step = "fork 0; hang"

// SetMask changes the events that NCCL sends, as its RAS service can.
func SetMask(mask int) Step { return stepf("mask %d", mask) }
