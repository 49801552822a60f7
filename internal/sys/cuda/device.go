package cuda

/*
#include "table.h"

static CUcontext currentContext(void) {
  CUcontext ctx = 0;
  call_cuCtxGetCurrent(&ctx);
  return ctx;
}
*/
import "C"

import "unsafe"

type (
	Device    int
	Context   uintptr
	Attribute int
)

const (
	Multiprocessors Attribute = C.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
	CapabilityMajor Attribute = C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	CapabilityMinor Attribute = C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
)

// DriverVersion is 1000 * major + 10 * minor. Every driver has this call, and it needs no Init.
func DriverVersion() (int, error) {
	var version C.int
	if !has(C.id_cuDriverGetVersion) {
		return 0, &Error{symbols[C.id_cuDriverGetVersion].Name, StubLibrary}
	}
	err := begin(C.id_cuDriverGetVersion).end(C.call_cuDriverGetVersion(&version))
	return int(version), err
}

func Init() error { return begin(C.id_cuInit).end(C.call_cuInit(0)) }

func DeviceCount() (int, error) {
	var count C.int
	err := begin(C.id_cuDeviceGetCount).end(C.call_cuDeviceGetCount(&count))
	return int(count), err
}

func DeviceAt(index int) (Device, error) {
	var dev C.CUdevice
	err := begin(C.id_cuDeviceGet).end(C.call_cuDeviceGet(&dev, C.int(index)))
	return Device(dev), err
}

func (d Device) Name() (string, error) {
	var name [256]C.char
	err := begin(C.id_cuDeviceGetName).end(C.call_cuDeviceGetName(&name[0], C.int(len(name)-1), C.CUdevice(d)))
	return C.GoString(&name[0]), err
}

func (d Device) PCIBusID() (string, error) {
	var id [32]C.char
	err := begin(C.id_cuDeviceGetPCIBusId).end(C.call_cuDeviceGetPCIBusId(&id[0], C.int(len(id)-1), C.CUdevice(d)))
	return C.GoString(&id[0]), err
}

// UUID is that of the MIG instance, if the device is one.
func (d Device) UUID() ([16]byte, error) {
	var uuid C.CUuuid
	err := begin(C.id_cuDeviceGetUuid_v2).end(C.call_cuDeviceGetUuid_v2(&uuid, C.CUdevice(d)))
	return *(*[16]byte)(unsafe.Pointer(&uuid)), err
}

func (d Device) Attribute(which Attribute) (int, error) {
	var value C.int
	err := begin(C.id_cuDeviceGetAttribute).end(C.call_cuDeviceGetAttribute(&value, C.CUdevice_attribute(which), C.CUdevice(d)))
	return int(value), err
}

// Retain gives the device's primary context, which is the one that NCCL uses.
func (d Device) Retain() (Context, error) {
	var ctx C.CUcontext
	err := begin(C.id_cuDevicePrimaryCtxRetain).end(C.call_cuDevicePrimaryCtxRetain(&ctx, C.CUdevice(d)))
	return Context(ctx), err
}

func (d Device) Release() error {
	return begin(C.id_cuDevicePrimaryCtxRelease_v2).end(C.call_cuDevicePrimaryCtxRelease_v2(C.CUdevice(d)))
}

// Current is the thread's context, or 0. It is not traced: it reads a thread-local word before every other call.
func Current() Context { return Context(C.currentContext()) }

func (c Context) SetCurrent() error {
	return begin(C.id_cuCtxSetCurrent).end(C.call_cuCtxSetCurrent(C.CUcontext(c)))
}
