// Declares the table of the driver's functions. Each entry SYMBOL has an index, id_SYMBOL, and a wrapper,
// call_SYMBOL, because Go cannot call through a C function pointer.
#pragma once
#include "api.h"

#define TYPE(name, type) typedef type name;
CUDA_TYPES(TYPE)

#define CONSTANT(name, value) name = value,
enum { CUDA_CONSTANTS(CONSTANT) };

#define ID(symbol, parameters, arguments) id_##symbol,
enum { CUDA_CALLS(ID) CUDA_CALL_COUNT };

extern void *ncclrun_cuda_table[CUDA_CALL_COUNT];

#define CALL(symbol, parameters, arguments)                           \
  static inline CUresult call_##symbol parameters {                   \
    CUresult(*function) parameters = ncclrun_cuda_table[id_##symbol]; \
    return function arguments;                                        \
  }
CUDA_CALLS(CALL)
