package cuda

/*
#cgo noescape launch
#cgo nocallback launch
#include "table.h"

enum { MAX_PARAMS = 64, PARAM_BYTES = 4096 };

// Params holds a launch's arguments, each aligned to a word.
typedef struct {
  uint64_t words[PARAM_BYTES / 8];
  uint16_t starts[MAX_PARAMS]; // The index in words of each argument.
  int count;                   // The number of arguments.
  int used;                    // The number of words that they fill.
} Params;

// launch makes the plain or cooperative launch that id names. The driver wants a pointer to each argument.
// Those pointers are made here, because Go may not hand C a pointer to Go pointers.
static CUresult launch(int id, CUfunction f, unsigned blocks, unsigned threads, unsigned shared,
                       CUstream s, const Params *p) {
  void *params[MAX_PARAMS];
  for (int i = 0; i < p->count; i++) params[i] = (void *)(p->words + p->starts[i]);
  if (id == id_cuLaunchKernel) return call_cuLaunchKernel(f, blocks, 1, 1, threads, 1, 1, shared, s, params, 0);
  return call_cuLaunchCooperativeKernel(f, blocks, 1, 1, threads, 1, 1, shared, s, params);
}

// Launch is the arguments of a recorded launch.
typedef struct {
  CUcontext context;
  CUfunction function;
  CUstream stream;
  unsigned blocks, threads, shared;
  Params params;
} Launch;

// ncclrun_replay_launch makes a recorded launch. It is a Call of package recorded, and ignores shift.
int ncclrun_replay_launch(const void *arguments, uintptr_t shift) {
  const Launch *l = arguments;
  CUresult result = call_cuCtxSetCurrent(l->context);
  if (result) return result;
  return launch(id_cuLaunchKernel, l->function, l->blocks, l->threads, l->shared, l->stream, &l->params);
}
*/
import "C"

import (
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/recorded"
)

// The most arguments, and bytes of them, that Params holds.
const (
	MaxParams     = C.MAX_PARAMS
	MaxParamBytes = C.PARAM_BYTES
)

// Params is the arguments of a launch. It can live on the stack.
type Params struct{ c C.Params }

// Add appends a copy of value, and reports whether there was room.
func (p *Params) Add(value []byte) bool {
	used := int(p.c.used) + (len(value)+7)/8
	if p.c.count == MaxParams || used > len(p.c.words) {
		return false
	}

	bytes := (*[MaxParamBytes]byte)(unsafe.Pointer(&p.c.words))
	copy(bytes[8*p.c.used:], value)
	p.c.starts[p.c.count] = C.uint16_t(p.c.used)
	p.c.count++
	p.c.used = C.int(used)
	return true
}

// Launch queues the kernel on s, with a grid and blocks of one dimension.
// During recorded.Record it is recorded instead, as a plain launch.
func (f Function) Launch(s Stream, cooperative bool, blocks, threads, sharedBytes int, params *Params) error {
	grid, block, shared := C.uint(blocks), C.uint(threads), C.uint(sharedBytes)
	if calls := recorded.Recording(); calls != nil {
		arguments := C.Launch{
			context:  C.CUcontext(Current()),
			function: C.CUfunction(f),
			stream:   C.CUstream(s),
			blocks:   grid,
			threads:  block,
			shared:   shared,
			params:   params.c,
		}
		recorded.Add(calls, C.ncclrun_replay_launch, arguments, replayError(C.id_cuLaunchKernel))
		return nil
	}

	id := C.id_cuLaunchKernel
	if cooperative {
		id = C.id_cuLaunchCooperativeKernel
	}
	return begin(id).end(C.launch(C.int(id), C.CUfunction(f), grid, block, shared, C.CUstream(s), &params.c))
}

// LastParam returns the address of the last argument of the last recorded call, which must be a launch.
// The argument may be changed between replays.
func LastParam(calls *recorded.Calls) unsafe.Pointer {
	params := &recorded.Last[C.Launch](calls).params
	return unsafe.Pointer(&params.words[params.starts[params.count-1]])
}
