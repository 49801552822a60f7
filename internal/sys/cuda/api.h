// The part of CUDA's driver API that we call, as lists of macro calls. table.h expands the lists into our
// declarations, and testdata/declarations.c expands them into checks against the real cuda.h.
#pragma once
#include <stddef.h>
#include <stdint.h>

// Each entry is X(name, our type of the same size). Handles are integers, so Go's collector never looks at them.
#define CUDA_TYPES(X)                                                                                       \
  X(CUresult, int) X(CUdevice, int) X(CUdevice_attribute, int) X(CUfunction_attribute, int)                 \
  X(CUstreamCaptureMode, int) X(CUdeviceptr, uintptr_t) X(CUcontext, uintptr_t) X(CUstream, uintptr_t)      \
  X(CUevent, uintptr_t) X(CUgraph, uintptr_t) X(CUgraphExec, uintptr_t) X(CUmodule, uintptr_t)              \
  X(CUfunction, uintptr_t) X(CUuuid, struct { unsigned char bytes[16]; })

// Each entry is X(name, value).
#define CUDA_CONSTANTS(X)                                \
  X(CUDA_ERROR_INVALID_VALUE, 1)                         \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                         \
  X(CUDA_ERROR_STUB_LIBRARY, 34)                         \
  X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                   \
  X(CUDA_ERROR_NO_DEVICE, 100)                           \
  X(CUDA_ERROR_INVALID_DEVICE, 101)                      \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                   \
  X(CUDA_ERROR_ECC_UNCORRECTABLE, 214)                   \
  X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)             \
  X(CUDA_ERROR_NOT_FOUND, 500)                           \
  X(CUDA_ERROR_NOT_READY, 600)                           \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                     \
  X(CUDA_ERROR_NOT_SUPPORTED, 801)                       \
  X(CUDA_ERROR_SYSTEM_NOT_READY, 802)                    \
  X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)              \
  X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)      \
  X(CUDA_ERROR_MPS_CONNECTION_FAILED, 805)               \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)        \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)    \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)    \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)  \
  X(CU_STREAM_NON_BLOCKING, 1)                           \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                   \
  X(CU_MEMHOSTALLOC_PORTABLE, 1)                         \
  X(CU_MEMHOSTALLOC_DEVICEMAP, 2)

// The handle that stands for a different stream on each thread.
enum { PER_THREAD_STREAM = 2 };

// Each entry is X(symbol, parameters, arguments), and returns a CUresult.
// A driver must have them all, except those that isOptional names in load.go.
#define CUDA_CALLS(X)                                                                                          \
  X(cuDriverGetVersion, (int *version), (version))                                                             \
  X(cuInit, (unsigned flags), (flags))                                                                         \
  X(cuGetErrorName, (CUresult code, const char **name), (code, name))                                          \
  X(cuGetErrorString, (CUresult code, const char **text), (code, text))                                        \
  X(cuDeviceGetCount, (int *count), (count))                                                                   \
  X(cuDeviceGet, (CUdevice *dev, int index), (dev, index))                                                     \
  X(cuDeviceGetName, (char *name, int size, CUdevice dev), (name, size, dev))                                  \
  X(cuDeviceGetPCIBusId, (char *id, int size, CUdevice dev), (id, size, dev))                                  \
  X(cuDeviceGetUuid_v2, (CUuuid *uuid, CUdevice dev), (uuid, dev))                                             \
  X(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice dev), (value, which, dev))           \
  X(cuDevicePrimaryCtxRetain, (CUcontext *ctx, CUdevice dev), (ctx, dev))                                      \
  X(cuDevicePrimaryCtxRelease_v2, (CUdevice dev), (dev))                                                       \
  X(cuCtxGetCurrent, (CUcontext *ctx), (ctx))                                                                  \
  X(cuCtxSetCurrent, (CUcontext ctx), (ctx))                                                                   \
  X(cuCtxGetStreamPriorityRange, (int *least, int *greatest), (least, greatest))                               \
  X(cuMemGetInfo_v2, (size_t *unused, size_t *total), (unused, total))                                         \
  X(cuMemAlloc_v2, (CUdeviceptr *at, size_t bytes), (at, bytes))                                               \
  X(cuMemFree_v2, (CUdeviceptr at), (at))                                                                      \
  X(cuMemHostAlloc, (void **at, size_t bytes, unsigned flags), (at, bytes, flags))                             \
  X(cuMemFreeHost, (void *at), (at))                                                                           \
  X(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream s), (to, from, bytes, s))         \
  X(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t bytes, CUstream s), (to, from, bytes, s))  \
  X(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t bytes, CUstream s), (to, from, bytes, s))        \
  X(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t bytes, CUstream s), (to, value, bytes, s))   \
  X(cuStreamCreate, (CUstream *s, unsigned flags), (s, flags))                                                 \
  X(cuStreamCreateWithPriority, (CUstream *s, unsigned flags, int priority), (s, flags, priority))             \
  X(cuStreamGetPriority, (CUstream s, int *priority), (s, priority))                                           \
  X(cuStreamGetCtx, (CUstream s, CUcontext *ctx), (s, ctx))                                                    \
  X(cuStreamDestroy_v2, (CUstream s), (s))                                                                     \
  X(cuStreamQuery, (CUstream s), (s))                                                                          \
  X(cuStreamSynchronize, (CUstream s), (s))                                                                    \
  X(cuStreamWaitEvent, (CUstream s, CUevent e, unsigned flags), (s, e, flags))                                 \
  X(cuStreamBeginCapture_v2, (CUstream s, CUstreamCaptureMode mode), (s, mode))                                \
  X(cuStreamEndCapture, (CUstream s, CUgraph *g), (s, g))                                                      \
  X(cuEventCreate, (CUevent *e, unsigned flags), (e, flags))                                                   \
  X(cuEventDestroy_v2, (CUevent e), (e))                                                                       \
  X(cuEventRecord, (CUevent e, CUstream s), (e, s))                                                            \
  X(cuEventQuery, (CUevent e), (e))                                                                            \
  X(cuEventElapsedTime, (float *ms, CUevent from, CUevent to), (ms, from, to))                                 \
  X(cuGraphInstantiateWithFlags, (CUgraphExec *x, CUgraph g, unsigned long long flags), (x, g, flags))         \
  X(cuGraphDestroy, (CUgraph g), (g))                                                                          \
  X(cuGraphLaunch, (CUgraphExec x, CUstream s), (x, s))                                                        \
  X(cuGraphExecDestroy, (CUgraphExec x), (x))                                                                  \
  X(cuModuleLoadData, (CUmodule *m, const void *image), (m, image))                                            \
  X(cuModuleUnload, (CUmodule m), (m))                                                                         \
  X(cuModuleGetFunction, (CUfunction *f, CUmodule m, const char *name), (f, m, name))                          \
  X(cuModuleGetGlobal_v2, (CUdeviceptr *p, size_t *bytes, CUmodule m, const char *name), (p, bytes, m, name))  \
  X(cuFuncSetAttribute, (CUfunction f, CUfunction_attribute which, int value), (f, which, value))              \
  X(cuFuncGetParamInfo, (CUfunction f, size_t index, size_t *offset, size_t *size), (f, index, offset, size))  \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, CUfunction f, int threads, size_t shared),      \
    (blocks, f, threads, shared))                                                                              \
  X(cuLaunchKernel,                                                                                            \
    (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,               \
     unsigned shared, CUstream s, void **params, void **extra),                                                \
    (f, gx, gy, gz, bx, by, bz, shared, s, params, extra))                                                     \
  X(cuLaunchCooperativeKernel,                                                                                 \
    (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,               \
     unsigned shared, CUstream s, void **params),                                                              \
    (f, gx, gy, gz, bx, by, bz, shared, s, params))
