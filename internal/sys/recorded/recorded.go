// Package recorded keeps CUDA and NCCL calls that were checked once, and replays them by a single call into C.
// Going through the Go layers costs most of a microsecond for each call, which shows in the timing of a small message.
package recorded

/*
#cgo noescape replay
#cgo nocallback replay
#include <stdint.h>

// A Call makes one recorded call, with its buffers moved along by shift bytes. It returns 0 or a failure's status.
typedef int Call(const void *arguments, uintptr_t shift);

// A Step is the address of a Call, and the index of the word at which its arguments start.
typedef struct { uintptr_t call, firstWord; } Step;

typedef struct { int status, step; } Failure;

// replay returns the first failure. It finishes the pass that failed, because an NCCL group that began must end.
static Failure replay(const Step *steps, int count, const uint64_t *words,
                      uintptr_t shift, uintptr_t stride, int times) {
  Failure first = {0, 0};
  for (int pass = 0; pass < times && !first.status; pass++) {
    for (int i = 0; i < count; i++) {
      int status = ((Call *)steps[i].call)(words + steps[i].firstWord, shift);
      if (status && !first.status) first = (Failure){.status = status, .step = i};
    }
    shift += stride;
  }
  return first;
}
*/
import "C"

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Calls is a list of recorded calls with their arguments.
type Calls struct {
	thread  int // The OS thread whose calls are recorded.
	steps   []C.Step
	words   []C.uint64_t             // The arguments of all steps, each aligned to a word.
	toError []func(status int) error // For each step, how to turn its status into an error.
}

// recording is the one recording in progress. It belongs to the process because the raw bindings, like the C calls
// that they wrap, take no argument that could carry it.
var recording struct {
	sync.Mutex
	calls atomic.Pointer[Calls]
}

// Record runs queue, and records the calls that it makes on its own goroutine instead of making them.
// The calls that can be recorded are copies on the GPU, plain launches, and NCCL's groups and transfers on blocking
// communicators with built-in operators.
func Record(queue func() error) (*Calls, error) {
	runtime.LockOSThread() // The thread's id then identifies this goroutine.
	defer runtime.UnlockOSThread()
	recording.Lock()
	defer recording.Unlock()

	calls := &Calls{thread: unix.Gettid()}
	recording.calls.Store(calls)
	defer recording.calls.Store(nil)
	return calls, queue()
}

// Recording returns the list that this goroutine's calls must be added to, or nil if they must be made now.
func Recording() *Calls {
	calls := recording.calls.Load()
	if calls == nil || calls.thread != unix.Gettid() {
		return nil
	}
	return calls
}

// Add appends a call of a C function of the type Call. The arguments must hold no Go pointer.
// If the function returns a status other than 0, Replay returns what toError makes of it.
func Add[A any](calls *Calls, function unsafe.Pointer, arguments A, toError func(status int) error) {
	step := C.Step{call: C.uintptr_t(uintptr(function)), firstWord: C.uintptr_t(len(calls.words))}
	calls.steps = append(calls.steps, step)
	calls.toError = append(calls.toError, toError)

	calls.words = append(calls.words, make([]C.uint64_t, unsafe.Sizeof(arguments)/8+1)...)
	*Last[A](calls) = arguments
}

// Last returns the arguments of the last call, which may be changed between replays.
func Last[A any](calls *Calls) *A {
	last := calls.steps[len(calls.steps)-1]
	return (*A)(unsafe.Pointer(&calls.words[last.firstWord]))
}

// Replay makes all the calls the given number of times, without tracing them. The buffers of copies and transfers
// are moved along by shift bytes the first time, and by stride more each later time. Everything that the calls use
// must still be open.
func (c *Calls) Replay(shift, stride, times int) error {
	if len(c.steps) == 0 {
		return nil
	}
	count := C.int(len(c.steps))
	failure := C.replay(&c.steps[0], count, &c.words[0], C.uintptr_t(shift), C.uintptr_t(stride), C.int(times))
	if failure.status == 0 {
		return nil
	}
	return c.toError[failure.step](int(failure.status))
}
