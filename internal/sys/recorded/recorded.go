// Package recorded keeps CUDA and NCCL calls that were checked once, and makes them again and again by one call into C.
// The checks on the way down cost most of a microsecond each time, which shows in the timing of a small message.
package recorded

/*
#cgo noescape replay
#cgo nocallback replay
#include <stdint.h>

typedef int Call(const void *arguments, uintptr_t shift);
typedef struct { uintptr_t call, firstWord; } Step;
typedef struct { int status, step; } Failure;

// A pass goes on after a failure, since a group must end.
static Failure replay(const Step *steps, int count, const uint64_t *words, uintptr_t shift, uintptr_t stride, int times) {
  Failure first = {0, 0};
  for (int pass = 0; pass < times && !first.status; pass++, shift += stride)
    for (int i = 0; i < count; i++) {
      int status = ((Call *)steps[i].call)(words + steps[i].firstWord, shift);
      if (status && !first.status) first = (Failure){status, i};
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

// Calls is a list of calls with their arguments.
type Calls struct {
	thread   int
	steps    []C.Step
	words    []C.uint64_t
	explains []func(status int) error
}

var recording struct {
	sync.Mutex
	tape atomic.Pointer[Calls]
}

// Record keeps the calls that queue makes on its own goroutine, and does not make them. Those that can be kept are
// copies on the GPU, plain launches, and NCCL's groups and transfers on blocking communicators with built-in operators.
func Record(queue func() error) (*Calls, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	recording.Lock()
	defer recording.Unlock()
	t := &Calls{thread: unix.Gettid()}
	recording.tape.Store(t)
	defer recording.tape.Store(nil)
	return t, queue()
}

// Recording is the tape that this goroutine's calls go on, or nil.
func Recording() *Calls {
	if t := recording.tape.Load(); t != nil && t.thread == unix.Gettid() {
		return t
	}
	return nil
}

// Add appends a call of a C function of type Call, which gives 0 or a status for explain. A holds no Go pointer.
func Add[A any](t *Calls, call unsafe.Pointer, arguments A, explain func(status int) error) {
	t.steps = append(t.steps, C.Step{call: C.uintptr_t(uintptr(call)), firstWord: C.uintptr_t(len(t.words))})
	t.words = append(t.words, make([]C.uint64_t, unsafe.Sizeof(arguments)/8+1)...)
	t.explains = append(t.explains, explain)
	*Last[A](t) = arguments
}

// Last is the arguments of the last call, which may be changed between replays.
func Last[A any](t *Calls) *A {
	return (*A)(unsafe.Pointer(&t.words[t.steps[len(t.steps)-1].firstWord]))
}

// Replay makes the calls so many times, untraced, with the buffers of copies and transfers moved along by shift bytes
// and then by stride more each time. All that they use must still be open.
func (t *Calls) Replay(shift, stride, times int) error {
	if len(t.steps) == 0 {
		return nil
	}
	failure := C.replay(&t.steps[0], C.int(len(t.steps)), &t.words[0], C.uintptr_t(shift), C.uintptr_t(stride), C.int(times))
	if failure.status == 0 {
		return nil
	}
	return t.explains[failure.step](int(failure.status))
}
