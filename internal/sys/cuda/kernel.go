package cuda

/*
#cgo noescape launch
#cgo nocallback launch
#include <stdlib.h>
#include "table.h"

enum { MAX_PARAMS = 64, PARAM_BYTES = 4096 };

typedef struct {
  uint64_t words[PARAM_BYTES / 8];
  uint16_t starts[MAX_PARAMS]; // in words
  int count, used;
} Params;

// The driver wants a pointer to each parameter, and Go may not hand C pointers to pointers.
static CUresult launch(int id, CUfunction f, unsigned blocks, unsigned threads, unsigned shared, CUstream s, const Params *p) {
  void *params[MAX_PARAMS];
  for (int i = 0; i < p->count; i++) params[i] = (void *)(p->words + p->starts[i]);
  if (id == id_cuLaunchKernel) return call_cuLaunchKernel(f, blocks, 1, 1, threads, 1, 1, shared, s, params, 0);
  return call_cuLaunchCooperativeKernel(f, blocks, 1, 1, threads, 1, 1, shared, s, params);
}

typedef struct { CUcontext context; CUfunction function; CUstream stream; unsigned blocks, threads, shared; Params params; } Launch;

int ncclrun_replay_launch(const void *arguments, uintptr_t shift) {
  const Launch *l = arguments;
  CUresult result = call_cuCtxSetCurrent(l->context);
  return result ? result : launch(id_cuLaunchKernel, l->function, l->blocks, l->threads, l->shared, l->stream, &l->params);
}
*/
import "C"

import (
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/recorded"
)

type (
	Module   uintptr
	Function uintptr
)

// LoadModule takes a fatbin, a cubin or PTX text.
func LoadModule(image []byte) (Module, error) {
	aligned := C.CString(unsafe.String(unsafe.SliceData(image), len(image))) // PTX also needs the final NUL
	defer C.free(unsafe.Pointer(aligned))
	var m C.CUmodule
	err := begin(C.id_cuModuleLoadData).end(C.call_cuModuleLoadData(&m, unsafe.Pointer(aligned)))
	return Module(m), err
}

func (m Module) Unload() error {
	return begin(C.id_cuModuleUnload).end(C.call_cuModuleUnload(C.CUmodule(m)))
}

func (m Module) Function(name string) (Function, error) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	var f C.CUfunction
	err := begin(C.id_cuModuleGetFunction).end(C.call_cuModuleGetFunction(&f, C.CUmodule(m), text))
	return Function(f), err
}

// Global finds a __device__ variable.
func (m Module) Global(name string) (address uintptr, bytes int, err error) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	var p C.CUdeviceptr
	var n C.size_t
	err = begin(C.id_cuModuleGetGlobal_v2).end(C.call_cuModuleGetGlobal_v2(&p, &n, C.CUmodule(m), text))
	return uintptr(p), int(n), err
}

// ParamSizes is nil before CUDA 12.4, which cannot tell.
func (f Function) ParamSizes() ([]int, error) {
	if !has(C.id_cuFuncGetParamInfo) {
		return nil, nil
	}
	sizes := []int{}
	for {
		var offset, size C.size_t
		err := begin(C.id_cuFuncGetParamInfo).end(C.call_cuFuncGetParamInfo(C.CUfunction(f), C.size_t(len(sizes)), &offset, &size))
		if Is(err, InvalidValue) { // one past the last
			return sizes, nil
		}
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, int(size))
	}
}

func (f Function) AllowSharedBytes(bytes int) error {
	const which = C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
	return begin(C.id_cuFuncSetAttribute).end(C.call_cuFuncSetAttribute(C.CUfunction(f), which, C.int(bytes)))
}

func (f Function) BlocksPerMultiprocessor(threads, sharedBytes int) (int, error) {
	var blocks C.int
	err := begin(C.id_cuOccupancyMaxActiveBlocksPerMultiprocessor).end(
		C.call_cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, C.CUfunction(f), C.int(threads), C.size_t(sharedBytes)))
	return int(blocks), err
}

// The most that Params holds.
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
	copy((*[MaxParamBytes]byte)(unsafe.Pointer(&p.c.words))[8*p.c.used:], value)
	p.c.starts[p.c.count] = C.uint16_t(p.c.used)
	p.c.count, p.c.used = p.c.count+1, C.int(used)
	return true
}

func (f Function) Launch(s Stream, cooperative bool, blocks, threads, sharedBytes int, params *Params) error {
	if t := recorded.Recording(); t != nil {
		recorded.Add(t, C.ncclrun_replay_launch, C.Launch{
			context: C.CUcontext(Current()), function: C.CUfunction(f), stream: C.CUstream(s),
			blocks: C.uint(blocks), threads: C.uint(threads), shared: C.uint(sharedBytes), params: params.c,
		}, explain(C.id_cuLaunchKernel))
		return nil
	}
	id := C.id_cuLaunchKernel
	if cooperative {
		id = C.id_cuLaunchCooperativeKernel
	}
	return begin(id).end(C.launch(C.int(id), C.CUfunction(f), C.uint(blocks), C.uint(threads), C.uint(sharedBytes), C.CUstream(s), &params.c))
}

// LastParam is where the launch that ends a tape keeps its last argument, to be changed between replays.
func LastParam(t *recorded.Calls) unsafe.Pointer {
	params := &recorded.Last[C.Launch](t).params
	return unsafe.Pointer(&params.words[params.starts[params.count-1]])
}
