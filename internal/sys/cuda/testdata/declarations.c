// Compiles only if api.h agrees with CUDA's own header.
#include <cuda.h>

#include "../api.h"

#define TYPE(name, type) _Static_assert(sizeof(name) == sizeof(type), "the size of " #name);
CUDA_TYPES(TYPE)

#define CONSTANT(name, value) _Static_assert(name == value, "the value of " #name);
CUDA_CONSTANTS(CONSTANT)

_Static_assert((uintptr_t)CU_STREAM_PER_THREAD == PER_THREAD_STREAM, "the value of CU_STREAM_PER_THREAD");

// cuda.h renames a call that has a newer version, and dlsym would find the old one under the old name.
#define TEXT(name) #name
#define CALL(symbol, parameters, arguments)                                                                            \
  _Static_assert(__builtin_types_compatible_p(__typeof__(&symbol), CUresult(*) parameters), "the type of " #symbol); \
  _Static_assert(sizeof #symbol == sizeof TEXT(symbol), #symbol " has a newer version");
CUDA_CALLS(CALL)
