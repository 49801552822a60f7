package cuda

/*
#include "table.h"

typedef struct { CUcontext context; CUdeviceptr to, from; size_t bytes; CUstream stream; } Copy;

int ncclrun_replay_copy(const void *arguments, uintptr_t shift) {
  const Copy *c = arguments;
  CUresult result = call_cuCtxSetCurrent(c->context);
  return result ? result : call_cuMemcpyAsync(c->to + shift, c->from + shift, c->bytes, c->stream);
}
*/
import "C"

import (
	"cmp"
	"runtime"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/recorded"
)

func MemoryInfo() (free, total int64, err error) {
	var unused, all C.size_t
	err = begin(C.id_cuMemGetInfo_v2).end(C.call_cuMemGetInfo_v2(&unused, &all))
	return int64(unused), int64(all), err
}

func Alloc(bytes int) (uintptr, error) {
	var at C.CUdeviceptr
	err := begin(C.id_cuMemAlloc_v2).end(C.call_cuMemAlloc_v2(&at, C.size_t(bytes)))
	return uintptr(at), err
}

func Free(at uintptr) error {
	return begin(C.id_cuMemFree_v2).end(C.call_cuMemFree_v2(C.CUdeviceptr(at)))
}

// AllocHost gives pinned host memory, which kernels reach at the same address.
func AllocHost(bytes int) (unsafe.Pointer, error) {
	var at unsafe.Pointer
	const flags = C.CU_MEMHOSTALLOC_PORTABLE | C.CU_MEMHOSTALLOC_DEVICEMAP
	err := begin(C.id_cuMemHostAlloc).end(C.call_cuMemHostAlloc(&at, C.size_t(bytes), flags))
	return at, err
}

func FreeHost(at unsafe.Pointer) error {
	return begin(C.id_cuMemFreeHost).end(C.call_cuMemFreeHost(at))
}

func (s Stream) Copy(to, from uintptr, bytes int) error {
	if t := recorded.Recording(); t != nil {
		arguments := C.Copy{context: C.CUcontext(Current()), to: C.CUdeviceptr(to), from: C.CUdeviceptr(from), bytes: C.size_t(bytes), stream: C.CUstream(s)}
		recorded.Add(t, C.ncclrun_replay_copy, arguments, explain(C.id_cuMemcpyAsync))
		return nil
	}
	return begin(C.id_cuMemcpyAsync).end(C.call_cuMemcpyAsync(C.CUdeviceptr(to), C.CUdeviceptr(from), C.size_t(bytes), C.CUstream(s)))
}

func (s Stream) Zero(at uintptr, bytes int) error {
	return begin(C.id_cuMemsetD8Async).end(C.call_cuMemsetD8Async(C.CUdeviceptr(at), 0, C.size_t(bytes), C.CUstream(s)))
}

// Upload waits for the stream, so that the driver keeps no Go pointer.
func (s Stream) Upload(to uintptr, from unsafe.Pointer, bytes int) error {
	var pinner runtime.Pinner
	pinner.Pin(from)
	defer pinner.Unpin()
	err := begin(C.id_cuMemcpyHtoDAsync_v2).end(C.call_cuMemcpyHtoDAsync_v2(C.CUdeviceptr(to), from, C.size_t(bytes), C.CUstream(s)))
	return cmp.Or(err, s.Synchronize())
}

// Download waits for the stream, as Upload does.
func (s Stream) Download(to unsafe.Pointer, from uintptr, bytes int) error {
	var pinner runtime.Pinner
	pinner.Pin(to)
	defer pinner.Unpin()
	err := begin(C.id_cuMemcpyDtoHAsync_v2).end(C.call_cuMemcpyDtoHAsync_v2(to, C.CUdeviceptr(from), C.size_t(bytes), C.CUstream(s)))
	return cmp.Or(err, s.Synchronize())
}
