package nccl

/*
#include "shim.h"

static int memAlloc(Target t, uintptr_t *out, size_t bytes) { return CALL(ncclMemAlloc, (void **)out, bytes); }
static int memFree(Target t, uintptr_t address) { return CALL(ncclMemFree, (void *)address); }
static int registerBuffer(Target t, uintptr_t address, size_t bytes, void **out) {
  return CALL(ncclCommRegister, COMM, (void *)address, bytes, out);
}
static int deregisterBuffer(Target t, uintptr_t handle) { return CALL(ncclCommDeregister, COMM, (void *)handle); }
static int registerWindow(Target t, uintptr_t address, size_t bytes, void **out) {
  return CALL(ncclCommWindowRegister, COMM, (void *)address, bytes, out, WINDOW_SYMMETRIC);
}
static int deregisterWindow(Target t, uintptr_t window) {
  return CALL(ncclCommWindowDeregister, COMM, (void *)window);
}
static int rankPointer(Target t, uintptr_t window, size_t offset, int rank, uintptr_t *out) {
  return CALL(ncclGetPeerDevicePointer, (void *)window, offset, rank, (void **)out);
}
static int multimemPointer(Target t, uintptr_t window, size_t offset, uintptr_t *out) {
  return CALL(ncclGetLsaMultimemDevicePointer, (void *)window, offset, (void **)out);
}
*/
import "C"

// The functions for memory that older releases lack.
var (
	MemAlloc           = declare("ncclMemAlloc", "NCCL's allocator", 21900)
	CommRegister       = declare("ncclCommRegister", "buffer registration", 21900)
	CommWindowRegister = declare("ncclCommWindowRegister", "a symmetric window", 22700)
	PeerPointer        = declare("ncclGetPeerDevicePointer", "a pointer into a peer's window", 22900)
	LSAPointer         = declare("ncclGetLsaDevicePointer", "an LSA pointer", 22900)
	MultimemPointer    = declare("ncclGetLsaMultimemDevicePointer", "a multimem pointer", 22900)
)

var (
	memFree              = declare("ncclMemFree", "NCCL's allocator", 21900)
	commDeregister       = declare("ncclCommDeregister", "buffer registration", 21900)
	commWindowDeregister = declare("ncclCommWindowDeregister", "a symmetric window", 22700)
)

// WindowAlignment is what a window's address must be a multiple of.
const WindowAlignment = C.WINDOW_ALIGNMENT

// Alloc gives the address of new memory from NCCL's allocator, on the context's GPU.
func (l *Library) Alloc(context uintptr, bytes int) (uintptr, error) {
	var address C.uintptr_t
	err := l.call(MemAlloc, context, func(t C.Target) C.int { return C.memAlloc(t, &address, C.size_t(bytes)) })
	return uintptr(address), err
}

// Free frees what Alloc gave.
func (l *Library) Free(context, address uintptr) error {
	return l.call(memFree, context, func(t C.Target) C.int { return C.memFree(t, C.uintptr_t(address)) })
}

// Register starts making a buffer's Handle.
func (c *Comm) Register(address uintptr, bytes int) error {
	return c.call(CommRegister, func(t C.Target) C.int {
		return C.registerBuffer(t, C.uintptr_t(address), C.size_t(bytes), c.emptyResult())
	})
}

// RegisterWindow starts making a symmetric window's Handle.
func (c *Comm) RegisterWindow(address uintptr, bytes int) error {
	return c.call(CommWindowRegister, func(t C.Target) C.int {
		return C.registerWindow(t, C.uintptr_t(address), C.size_t(bytes), c.emptyResult())
	})
}

// Handle is what a finished Register or RegisterWindow made. It is 0 if NCCL declined.
func (c *Comm) Handle() uintptr { return uintptr(c.outputs.result) }

// Deregister undoes Register.
func (c *Comm) Deregister(handle uintptr) error {
	return c.call(commDeregister, func(t C.Target) C.int { return C.deregisterBuffer(t, C.uintptr_t(handle)) })
}

// DeregisterWindow undoes RegisterWindow.
func (c *Comm) DeregisterWindow(window uintptr) error {
	return c.call(commWindowDeregister, func(t C.Target) C.int {
		return C.deregisterWindow(t, C.uintptr_t(window))
	})
}

// Pointer gives the address of a byte of a window, or 0 if there is none. f is PeerPointer, LSAPointer or
// MultimemPointer; the last ignores rank.
func (c *Comm) Pointer(f *Function, window uintptr, offset, rank int) (uintptr, error) {
	var address C.uintptr_t
	err := c.call(f, func(t C.Target) C.int {
		if f == MultimemPointer {
			return C.multimemPointer(t, C.uintptr_t(window), C.size_t(offset), &address)
		}
		return C.rankPointer(t, C.uintptr_t(window), C.size_t(offset), C.int(rank), &address)
	})
	return uintptr(address), err
}
