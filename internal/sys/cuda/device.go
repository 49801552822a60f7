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

// Device is a CUdevice.
type Device int

// Context is a CUcontext.
type Context uintptr

// Attribute is a property of a device.
type Attribute int

// The attributes that we read.
const (
	Multiprocessors Attribute = C.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
	CapabilityMajor Attribute = C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	CapabilityMinor Attribute = C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
)

// DriverVersion returns 1000 * major + 10 * minor. It needs no Init.
// Every real driver has this call, so a library without it is reported as a stub.
func DriverVersion() (int, error) {
	var version C.int
	if !has(C.id_cuDriverGetVersion) {
		return 0, callError(C.id_cuDriverGetVersion, StubLibrary)
	}
	err := begin(C.id_cuDriverGetVersion).end(C.call_cuDriverGetVersion(&version))
	return int(version), err
}

// Init starts the driver, which reads CUDA_VISIBLE_DEVICES now.
func Init() error { return begin(C.id_cuInit).end(C.call_cuInit(0)) }

// DeviceCount returns the number of devices that this process can see.
func DeviceCount() (int, error) {
	var count C.int
	err := begin(C.id_cuDeviceGetCount).end(C.call_cuDeviceGetCount(&count))
	return int(count), err
}

// DeviceAt returns the device with an index from 0 to DeviceCount()-1.
func DeviceAt(index int) (Device, error) {
	var dev C.CUdevice
	err := begin(C.id_cuDeviceGet).end(C.call_cuDeviceGet(&dev, C.int(index)))
	return Device(dev), err
}

// Name returns the device's product name.
func (d Device) Name() (string, error) {
	var name [256]C.char
	err := begin(C.id_cuDeviceGetName).end(C.call_cuDeviceGetName(&name[0], C.int(len(name)-1), C.CUdevice(d)))
	return C.GoString(&name[0]), err
}

// PCIBusID returns the device's PCI address, as domain:bus:device.function.
func (d Device) PCIBusID() (string, error) {
	var id [32]C.char
	err := begin(C.id_cuDeviceGetPCIBusId).end(C.call_cuDeviceGetPCIBusId(&id[0], C.int(len(id)-1), C.CUdevice(d)))
	return C.GoString(&id[0]), err
}

// UUID returns the device's UUID. For a MIG instance it is the instance's, not the whole GPU's.
func (d Device) UUID() ([16]byte, error) {
	var uuid C.CUuuid
	err := begin(C.id_cuDeviceGetUuid_v2).end(C.call_cuDeviceGetUuid_v2(&uuid, C.CUdevice(d)))
	return *(*[16]byte)(unsafe.Pointer(&uuid)), err
}

// Attribute returns a property of the device.
func (d Device) Attribute(which Attribute) (int, error) {
	var value C.int
	call := begin(C.id_cuDeviceGetAttribute)
	err := call.end(C.call_cuDeviceGetAttribute(&value, C.CUdevice_attribute(which), C.CUdevice(d)))
	return int(value), err
}

// Retain returns the device's primary context, which is the one that NCCL uses, and keeps it alive until Release.
func (d Device) Retain() (Context, error) {
	var ctx C.CUcontext
	err := begin(C.id_cuDevicePrimaryCtxRetain).end(C.call_cuDevicePrimaryCtxRetain(&ctx, C.CUdevice(d)))
	return Context(ctx), err
}

// Release undoes one Retain. The last one destroys the context.
func (d Device) Release() error {
	return begin(C.id_cuDevicePrimaryCtxRelease_v2).end(C.call_cuDevicePrimaryCtxRelease_v2(C.CUdevice(d)))
}

// Current returns the thread's context, or 0. It is not traced, because it comes before every other call and only
// reads a thread-local word.
func Current() Context { return Context(C.currentContext()) }

// SetCurrent makes c the calling thread's context.
func (c Context) SetCurrent() error {
	return begin(C.id_cuCtxSetCurrent).end(C.call_cuCtxSetCurrent(C.CUcontext(c)))
}
