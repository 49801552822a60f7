// The function table, and a call_SYMBOL and an id_SYMBOL for each entry, since Go cannot call through a C pointer.
#pragma once
#include "api.h"

#define TYPE(name, type) typedef type name;
CUDA_TYPES(TYPE)

#define CONSTANT(name, value) name = value,
enum { CUDA_CONSTANTS(CONSTANT) };

#define ID(symbol, parameters, arguments) id_##symbol,
enum { CUDA_CALLS(ID) CUDA_CALL_COUNT };

extern void *ncclrun_cuda_table[CUDA_CALL_COUNT];

#define CALL(symbol, parameters, arguments) \
  static inline CUresult call_##symbol parameters { return ((CUresult(*) parameters)ncclrun_cuda_table[id_##symbol])arguments; }
CUDA_CALLS(CALL)
