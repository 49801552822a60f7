package cuda

/*
#include <stdlib.h>
#include "table.h"
*/
import "C"

import "unsafe"

// Module is a CUmodule: compiled code in a context.
type Module uintptr

// Function is a CUfunction: a kernel in a module.
type Function uintptr

// LoadModule loads a fatbin, a cubin or PTX text into the current context.
func LoadModule(image []byte) (Module, error) {
	// The copy in C memory is aligned, as a fatbin must be, and ends with a NUL, as PTX must.
	aligned := C.CString(unsafe.String(unsafe.SliceData(image), len(image)))
	defer C.free(unsafe.Pointer(aligned))

	var m C.CUmodule
	err := begin(C.id_cuModuleLoadData).end(C.call_cuModuleLoadData(&m, unsafe.Pointer(aligned)))
	return Module(m), err
}

// Unload frees the module, with its kernels and variables.
func (m Module) Unload() error {
	return begin(C.id_cuModuleUnload).end(C.call_cuModuleUnload(C.CUmodule(m)))
}

// Function finds a kernel by the name of its symbol.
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

// ParamSizes returns the size in bytes of each parameter. It returns nil before CUDA 12.4, which cannot tell.
func (f Function) ParamSizes() ([]int, error) {
	if !has(C.id_cuFuncGetParamInfo) {
		return nil, nil
	}
	sizes := []int{}
	for {
		var offset, size C.size_t
		call := begin(C.id_cuFuncGetParamInfo)
		err := call.end(C.call_cuFuncGetParamInfo(C.CUfunction(f), C.size_t(len(sizes)), &offset, &size))
		if Is(err, InvalidValue) {
			return sizes, nil // The index is past the last parameter.
		}
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, int(size))
	}
}

// AllowSharedBytes sets the most dynamic shared memory that a launch of f may ask for.
func (f Function) AllowSharedBytes(bytes int) error {
	const which = C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
	return begin(C.id_cuFuncSetAttribute).end(C.call_cuFuncSetAttribute(C.CUfunction(f), which, C.int(bytes)))
}

// BlocksPerMultiprocessor returns how many such blocks of f fit on one multiprocessor at once.
func (f Function) BlocksPerMultiprocessor(threads, sharedBytes int) (int, error) {
	var blocks C.int
	shared := C.size_t(sharedBytes)
	call := begin(C.id_cuOccupancyMaxActiveBlocksPerMultiprocessor)
	result := C.call_cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, C.CUfunction(f), C.int(threads), shared)
	err := call.end(result)
	return int(blocks), err
}
